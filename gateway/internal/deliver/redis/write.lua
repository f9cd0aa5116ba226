-- KEYS are a fence and then the keys of rows. ARGV has seven settings and then values.
-- It returns the places, from 0, of the rows whose keys belong to another program.
local claim, expected, stamp, action, expire = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local evicts, anyType, at = ARGV[6] == '1', ARGV[7] == '1', 8

local fence = redis.call('HMGET', KEYS[1], 'claim', 'stamp')
if tonumber(fence[1] or 0) > tonumber(claim) then return redis.error_reply('SUPERSEDED by a claim') end
if (fence[1] or not evicts) and (fence[1] ~= claim or (fence[2] or '0') ~= expected) then
  return redis.error_reply('LOST the last write')
end
-- Redis looks for free memory only at a script's first write, so this comes before any delete.
redis.call('HSET', KEYS[1], 'claim', claim, 'stamp', stamp)

-- unpack takes at most 8000 values.
local function setFields(key, first, last)
  for i = first, last, 2000 do redis.call('HSET', key, unpack(ARGV, i, math.min(i + 1999, last))) end
end
if action == 'mark' then
  setFields(KEYS[1], at, #ARGV)
  return {}
end

-- The hash is not deleted first, because a slot that is moving takes no new key.
local function setHash(key, held, first, last)
  if held ~= 'none' and held ~= 'hash' then redis.call('UNLINK', key) end
  setFields(key, first, last)
  if held == 'hash' and redis.call('HLEN', key) * 2 > last - first + 1 then
    local kept = {}
    for i = first, last, 2 do kept[ARGV[i]] = true end
    for _, name in ipairs(redis.call('HKEYS', key)) do
      if not kept[name] then redis.call('HDEL', key, name) end
    end
  end
  if expire ~= '0' then
    redis.call('PEXPIRE', key, expire)
  elseif held == 'hash' then
    redis.call('PERSIST', key)
  end
end

local look = (action == 'hash' or not anyType) and redis.call('EXISTS', unpack(KEYS, 2)) > 0
local foreign, batch, n = {}, {}, 0
for i = 2, #KEYS do
  local key = KEYS[i]
  local held = look and redis.call('TYPE', key).ok or 'none'
  -- A hash's values are its number of fields, and then their names and values.
  local last = action == 'hash' and at + 2 * ARGV[at] or at
  if not anyType and held ~= 'none' and held ~= 'string' and held ~= 'hash' then
    foreign[#foreign + 1] = i - 2
  elseif action == 'delete' then
    batch[n + 1], n = key, n + 1
  elseif action == 'hash' then
    setHash(key, held, at + 1, last)
  elseif expire ~= '0' then
    redis.call('SET', key, ARGV[at], 'PX', expire)
  else
    batch[n + 1], batch[n + 2], n = key, ARGV[at], n + 2
  end
  at = last + 1
end
if n > 0 then redis.call(action == 'delete' and 'UNLINK' or 'MSET', unpack(batch)) end
return foreign
