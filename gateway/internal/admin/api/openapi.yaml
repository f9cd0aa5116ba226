openapi: 3.1.0
info:
  title: Sluice
  version: '1'
  license: {name: Apache-2.0, identifier: Apache-2.0}
  description: |
    Any gateway answers for any instance. Every request needs `Authorization: Bearer TOKEN`. The tokens are made at
    first start, as `api-token` and `api-read-token` in the data directory, unless `http.token` and `http.read_token`
    set them. The read-only token may use every GET that is not marked `x-full-token`, and nothing else.

    Every failure is an `Error`. A list is never null. A property that is not required is left out when it is empty.
    Replies may gain properties, and streams may gain types of event.

    An `application/x-ndjson` reply is a stream with one JSON object to a line, which a browser reads with `fetch`.
    It has a `heartbeat` event every 10 seconds. A failure after it has begun is a last event of type `error`.

    A request's body holds at most 2 MiB, and a module at most 64 MiB.
servers:
  - url: /api/v1
security:
  - token: []

paths:
  /me:
    get:
      summary: What the token may do, and which gateway answers
      responses:
        '200': {description: The caller, content: {application/json: {schema: {$ref: '#/components/schemas/Me'}}}}
        default: {$ref: '#/components/responses/Error'}

  /openapi.yaml:
    get:
      summary: This document
      responses:
        '200': {description: The document, content: {application/yaml: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Error'}

  /gateways:
    get:
      summary: The gateways that are up, by name
      responses:
        '200':
          description: The gateways
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Gateway'}}}}
        default: {$ref: '#/components/responses/Error'}

  /logs:
    get:
      summary: The newest log records of all gateways, oldest first
      description: Each gateway keeps its last 2,000 records in memory.
      parameters:
        - {name: instance, in: query, schema: {type: string}, description: Only this instance's records}
        - {name: level, in: query, schema: {enum: [info, warn, error], default: info}, description: The lowest level}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 200}}
      responses:
        '200':
          description: The records
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/LogRecord'}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances:
    get:
      summary: Every instance, by name
      responses:
        '200':
          description: The instances
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Instance'}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: One instance, as its leader sees it
      responses:
        '200': {description: The instance, content: {application/json: {schema: {$ref: '#/components/schemas/Instance'}}}}
        default: {$ref: '#/components/responses/Error'}
    delete:
      summary: Stop an instance and forget its definition. Its stream and cursor are kept
      description: Fails with `defined_in_files` unless the definitions are in NATS.
      responses:
        '204': {description: Deleted}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/definition:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: The definition, with `***` for each secret
      description: Only a stored definition has its comments, and only for the full token.
      parameters:
        - {name: revision, in: query, schema: {type: integer}, description: An earlier revision of a stored definition}
      responses:
        '200': {$ref: '#/components/responses/Definition'}
        default: {$ref: '#/components/responses/Error'}
    put:
      summary: Create or edit an instance
      description: |
        The definition is tried first. The request fails with `invalid` if `validate` finds an error, and with `refused` if
        `check` does; the failure then has the `findings`. It fails with `conflict` if the text has changed since `revision`,
        with `defined_in_files` if a file or a flag defines the instance, and with `old_stream` if that must be given.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [text]
              properties:
                text: {$ref: '#/components/schemas/DefinitionText'}
                time_zone: {type: string, description: 'The zone of a local time in `source.start`, such as `Asia/Shanghai`. The default is that of the gateway. The time is stored with its offset'}
                revision: {type: integer, description: 'The revision that was edited, or 0 to create. Without it any is replaced'}
                force: {$ref: '#/components/schemas/Force'}
                old_stream:
                  enum: [keep, delete, ask]
                  description: |
                    What becomes of a stream that has the instance's name. Without a choice, reading goes on from its cursor,
                    and the request fails if a source cannot do that. With `keep`, such a source begins at `source.start`.
                    `delete` removes the stream with its consumers and schema history, and is only for a new instance.
                    With `ask`, the request fails whenever a new instance finds a stream.
      responses:
        '200': {$ref: '#/components/responses/Definition'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/definition/add:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: Add items to the lists of a stored definition, and keys to its blocks
      description: It replaces nothing, and is tried as any edit is. Comments stay, and blank lines do not.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [text]
              properties:
                text: {type: string, description: 'YAML or JSON, such as `sinks: {cache: redis://127.0.0.1}`'}
                force: {$ref: '#/components/schemas/Force'}
      responses:
        '200': {$ref: '#/components/responses/Definition'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/source-tables:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: The tables that a definition's sources have now, but for those of the system
      description: The instance need not exist.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [text], properties: {text: {$ref: '#/components/schemas/DefinitionText'}}}
      responses:
        '200':
          description: The tables
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Table'}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/validate:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: Read a definition and load its plugins, without storing it or reaching its sources
      description: The instance need not exist. A bad definition is a finding, not a failure.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [text], properties: {text: {$ref: '#/components/schemas/DefinitionText'}}}
      responses:
        '200': {$ref: '#/components/responses/Findings'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/check:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: Validate, then test each source and sink as `sluice check` does
      description: Without `text`, the definition in force is checked.
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {text: {$ref: '#/components/schemas/DefinitionText'}}}
      responses:
        '200': {$ref: '#/components/responses/Findings'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/pause:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: Stop reading the sources
      description: Fails with `defined_in_files` unless the definitions are in NATS. The state follows within a second or so.
      responses:
        '200': {$ref: '#/components/responses/Definition'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/resume:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: Read the sources again
      responses:
        '200': {$ref: '#/components/responses/Definition'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/handover:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: Pass the instance to another gateway, and wait until that leads
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {to: {type: string, description: The default is the least loaded standby}}}
      responses:
        '200':
          description: The new leader
          content:
            application/json:
              schema:
                type: object
                required: [leader, state]
                properties: {leader: {type: string}, state: {$ref: '#/components/schemas/State'}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/tail:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: Follow the changes, and the messages that plugins emit
      description: |
        It shows the main output and every `json` output. To see another output, give its subject as `table`.
        It holds nothing back in the stream. A gateway serves 32 at once.
      parameters:
        - name: table
          in: query
          schema: {type: string}
          description: '`shop.book`, `shop.order_*`, `shop` or `book` in any letter case, or a NATS subject. For an emitted message, a name is looked for in its subject'
        - {name: from_start, in: query, schema: {type: boolean}, description: Begin at the oldest change kept}
        - {name: since, in: query, schema: {$ref: '#/components/schemas/GivenTime'}, description: Begin with what was stored at this time. A `notice` says if the stream does not reach that far}
        - {name: count, in: query, schema: {type: integer}, description: End after this many `change` and `emit` events}
      responses:
        '200': {description: The events, content: {application/x-ndjson: {schema: {$ref: '#/components/schemas/TailEvent'}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/cursor:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: Each source's stored cursor
      responses:
        '200':
          description: The cursors
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Cursor'}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Rewind the cursor, or skip ahead
      description: |
        Without `confirmed` nothing moves, and the reply says what would repeat or be missed. To make that very move,
        send the reply's `target` as `to`, with its `kind` and `from`, and with `confirmed`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [to]
              properties:
                source: {$ref: '#/components/schemas/Member'}
                to: {type: string, description: '`now`, `earliest`, FILE:OFFSET, a time as `GivenTime` describes it, a GTID or a GTID set'}
                confirmed: {type: boolean}
                kind:
                  enum: [stay, rewind, skip, jump]
                  description: |
                    As it was described. Reading goes on meanwhile, and a move that has become another kind is a `conflict`.
                    A `stay` leaves the cursor wherever reading has taken it.
                from: {type: string, description: As it was described. A skip from an earlier place is a `conflict`}
                force: {type: boolean, description: 'Make a rewind or a jump that `halts`, which is otherwise `refused`. The reply then does not tell what halts'}
      responses:
        '200': {description: The move, content: {application/json: {schema: {$ref: '#/components/schemas/Move'}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/tables:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: The captured tables at the cursor, by name
      parameters: [{$ref: '#/components/parameters/Source'}]
      responses:
        '200':
          description: The tables
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/TableName'}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/schema:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: A source table's definition at the cursor, or earlier
      parameters:
        - {$ref: '#/components/parameters/Source'}
        - {$ref: '#/components/parameters/Schema'}
        - {$ref: '#/components/parameters/Table'}
        - {name: at, in: query, schema: {type: string}, description: 'FILE:OFFSET, a GTID, a GTID set, or a time as `GivenTime` describes it'}
      responses:
        '200': {$ref: '#/components/responses/Table'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/schema/tables:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: The definitions of all captured tables at the cursor
      parameters: [{$ref: '#/components/parameters/Source'}]
      responses:
        '200':
          description: The definitions
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Table'}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/schema/history:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: What each retained statement did, oldest first
      description: |
        With `schema` and `table`, all that is kept of that table, from its baseline on.
        Without them, the last 500 changes to any table.
      parameters:
        - {$ref: '#/components/parameters/Source'}
        - {name: schema, in: query, schema: {type: string}}
        - {name: table, in: query, schema: {type: string}}
      responses:
        '200':
          description: The changes
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/SchemaChange'}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/schema/resync:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: Replace a table's definition at the cursor, and let a halted instance go on
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [table]
              properties:
                source: {$ref: '#/components/schemas/Member'}
                table: {$ref: '#/components/schemas/TableName'}
                definition: {type: string, description: A CREATE TABLE statement. Without it the server's is taken}
      responses:
        '200': {$ref: '#/components/responses/Table'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/columns:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: The columns that a message's `version` stands for
      description: '`schema` and `table` are as the message spells them, after the plugins.'
      parameters:
        - {$ref: '#/components/parameters/Schema'}
        - {$ref: '#/components/parameters/Table'}
        - {name: version, in: query, schema: {type: integer}, description: The default is the newest}
        - {name: output, in: query, schema: {type: string}, description: The output's prefix. The default is the first that has the table}
      responses:
        '200': {description: The shape, content: {application/json: {schema: {$ref: '#/components/schemas/Shape'}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/snapshots:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: The queued and running snapshots and the last 20 that ended, oldest first
      responses:
        '200':
          description: The snapshots
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Snapshot'}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Queue snapshots of some tables, or of all
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: Give either `tables` or `all`.
              properties:
                source: {$ref: '#/components/schemas/Member'}
                tables: {type: array, items: {$ref: '#/components/schemas/TableName'}}
                all: {type: boolean}
                where: {type: string, description: An SQL condition. Needs `tables`}
                rate: {type: integer, minimum: 0, description: The most rows a second. Needs `tables`}
      responses:
        '200':
          description: Queued. With `all`, the list is empty
          content:
            application/json:
              schema: {type: object, required: [ids], properties: {ids: {type: array, items: {type: string}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/snapshots/cancel:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: Stop running and queued snapshots
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: Give one of `ids`, `tables` and `all`.
              properties:
                source: {$ref: '#/components/schemas/Member'}
                ids: {type: array, items: {type: string}, description: Only these snapshots of the source}
                tables: {type: array, items: {$ref: '#/components/schemas/TableName'}, description: Every snapshot of these tables}
                all: {type: boolean}
      responses:
        '200':
          description: How many were stopped
          content: {application/json: {schema: {type: object, required: [cancelled], properties: {cancelled: {type: integer}}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/verify:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: Compare a table with what the stream adds up to, or with a sink's target
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [table]
              properties:
                source: {$ref: '#/components/schemas/Member'}
                table: {$ref: '#/components/schemas/TableName'}
                output: {type: string, description: A `json` output's prefix}
                sink: {type: string, description: The sink whose target is read in place of the stream. It excludes `output`}
                repair: {type: boolean, description: 'Queue a snapshot of what differs, or with `sink` write it to the target at once'}
      responses:
        '200': {description: The events, content: {application/x-ndjson: {schema: {$ref: '#/components/schemas/VerifyEvent'}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/sinks:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: The sinks, by name
      responses:
        '200':
          description: The sinks
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Sink'}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/sinks/{sink}:
    parameters: [{$ref: '#/components/parameters/Name'}, {$ref: '#/components/parameters/Sink'}]
    get:
      summary: One sink
      responses:
        '200': {$ref: '#/components/responses/Sink'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/sinks/{sink}/pause:
    parameters: [{$ref: '#/components/parameters/Name'}, {$ref: '#/components/parameters/Sink'}]
    post:
      summary: Stop writing to the target
      description: The pause outlasts a restart, wherever the instance is defined.
      responses:
        '200': {$ref: '#/components/responses/Sink'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/sinks/{sink}/resume:
    parameters: [{$ref: '#/components/parameters/Name'}, {$ref: '#/components/parameters/Sink'}]
    post:
      summary: Write to the target again
      responses:
        '200': {$ref: '#/components/responses/Sink'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/sinks/{sink}/recopy:
    parameters: [{$ref: '#/components/parameters/Name'}, {$ref: '#/components/parameters/Sink'}]
    post:
      summary: Copy some of the sink's tables again, or all
      description: The copies are over when the sink is `following` and its `tables_to_copy` is 0.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                tables: {type: array, items: {$ref: '#/components/schemas/TableName'}, description: As they are published. The default is all}
      responses:
        '200':
          description: How many tables were queued
          content: {application/json: {schema: {type: object, required: [tables], properties: {tables: {type: integer}}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/consumers:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: List every durable consumer as it is now
      responses:
        '200':
          description: The consumers, by name
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Consumer'}}}}
        default: {$ref: '#/components/responses/Error'}
    post:
      summary: Create a durable pull consumer that delivers in order
      description: It begins at the oldest message, unless `snapshot` or `since` is given. A name that is taken is a conflict.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: {type: string, pattern: '^[A-Za-z0-9_-]{1,64}$'}
                tables: {type: array, items: {$ref: '#/components/schemas/TableName'}, description: The table `*` stands for all of a database. The default is all that the team may read}
                subjects: {type: array, items: {type: string}, description: Filters to use in place of the tables' own subjects}
                output: {type: string, description: A prefix. The default is the only output or `cdc.INSTANCE`}
                team: {type: string, description: A login of `nats.consumers`. The default is the one with the consumer's name}
                snapshot: {type: boolean, description: Begin with the tables' rows. No other consumer gets them}
                since: {$ref: '#/components/schemas/GivenTime'}
      responses:
        '200': {$ref: '#/components/responses/PlacedConsumer'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/consumers/{consumer}:
    parameters: [{$ref: '#/components/parameters/Name'}, {$ref: '#/components/parameters/Consumer'}]
    delete:
      summary: Delete a consumer, and end its snapshots
      description: That of a sink, a relay or a Canal client is refused while the definition names it.
      responses:
        '204': {description: It is deleted}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/consumers/{consumer}/replay:
    parameters: [{$ref: '#/components/parameters/Name'}, {$ref: '#/components/parameters/Consumer'}]
    post:
      summary: Move one consumer back, so that it gets messages again
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [since], properties: {since: {$ref: '#/components/schemas/GivenTime'}}}}}
      responses:
        '200': {$ref: '#/components/responses/PlacedConsumer'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/preview:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: Show what a plugin would change in live traffic, publishing nothing
      description: The events hold unmasked rows. A gateway runs 4 previews at once, each for at most an hour.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [use]
              properties:
                use: {type: string, description: 'A stock plugin, `store:NAME`, with `module` any name, or with `script` a file name such as `tidy.ts`'}
                sha256: {type: string, description: 'With `store:NAME`, its candidate or one of its versions. The default is the current one'}
                module: {type: string, contentEncoding: base64, description: A module to try without storing it}
                script: {type: string, description: The text of a script to try without storing it}
                replace:
                  type: string
                  description: |
                    The plugin whose place it takes. `mask:2` is the second that is named `mask`. Give at most one of `replace`,
                    `before`, `after`, `first` and `last`. With none, it replaces the plugin with its name, or else ends the chain.
                before: {type: string, description: The plugin before which it is added}
                after: {type: string, description: The plugin after which it is added}
                first: {type: boolean, description: Add it at the start of the chain}
                last: {type: boolean, description: Add it at the end of the chain}
                output: {type: string, description: The prefix of the output in whose own chain it stands}
                with: {type: string, description: 'Its settings, as YAML. The default is those of the plugin that it replaces'}
                count: {type: integer, minimum: 0, description: End after this many changes}
                seconds: {type: number, minimum: 0, description: End after this long}
      responses:
        '200': {description: The events, content: {application/x-ndjson: {schema: {$ref: '#/components/schemas/PreviewEvent'}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/dead-letters:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: The letters that wait, oldest first and without their rows
      parameters:
        - {name: from, in: query, schema: {type: integer}, description: The lowest ID}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        '200':
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [letters]
                properties:
                  letters: {type: array, items: {$ref: '#/components/schemas/DeadLetter'}}
                  next: {type: integer, description: 'The `from` of the next page, if there is one'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/plugin-errors:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: What plugins said of the last 20 rows that they failed on, oldest first. It may quote unmasked values
      x-full-token: true
      responses:
        '200':
          description: The failures that the leader has seen
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [time, plugin, table, reason]
                  properties: {time: {$ref: '#/components/schemas/Time'}, plugin: {type: string}, table: {type: string}, reason: {type: string}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/dead-letters/{id}:
    parameters:
      - {$ref: '#/components/parameters/Name'}
      - {name: id, in: path, required: true, schema: {type: integer}}
    get:
      summary: One letter, with its unmasked `change`
      x-full-token: true
      responses:
        '200': {description: The letter, content: {application/json: {schema: {$ref: '#/components/schemas/DeadLetter'}}}}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/dead-letters/replay:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: Publish the rows of letters, as they are now, through the current chain
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: Give either `ids` or `all`.
              properties:
                ids: {type: array, items: {type: integer}}
                all: {type: boolean}
                original: {type: boolean, description: 'Publish each change as it was, even if its row has changed since'}
      responses:
        '200':
          description: The outcome
          content:
            application/json:
              schema:
                type: object
                required: [replayed, failed]
                properties:
                  replayed: {type: integer}
                  failed: {$ref: '#/components/schemas/FailedLetters'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/dead-letters/discard:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: Give up letters. Their changes are never published
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: Give either `ids` or `all`.
              properties:
                ids: {type: array, items: {type: integer}}
                all: {type: boolean}
      responses:
        '200':
          description: The outcome
          content:
            application/json:
              schema:
                type: object
                required: [discarded, failed]
                properties:
                  discarded: {type: integer}
                  failed: {$ref: '#/components/schemas/FailedLetters'}
        default: {$ref: '#/components/responses/Error'}

  /instances/{name}/stream/purge:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: Remove stored messages, also those that a consumer has not read. The cursor stays
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: Give one of `table`, `subject` and `all`.
              properties:
                table: {$ref: '#/components/schemas/TableName'}
                subject: {type: string, description: 'A subject of one output, which may have wildcards'}
                all: {type: boolean}
                before: {$ref: '#/components/schemas/GivenTime'}
      responses:
        '200':
          description: The outcome
          content:
            application/json:
              schema:
                type: object
                required: [messages, waiting_letters]
                properties:
                  messages: {type: integer, description: How many were removed}
                  waiting_letters: {type: integer, description: The dead letters that still hold rows}
        default: {$ref: '#/components/responses/Error'}

  /plugins:
    get:
      summary: The stored plugins, by name
      responses:
        '200':
          description: The plugins
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Plugin'}}}}
        default: {$ref: '#/components/responses/Error'}

  /plugins/{name}:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: One stored plugin
      responses:
        '200': {$ref: '#/components/responses/Plugin'}
        default: {$ref: '#/components/responses/Error'}
    put:
      summary: 'Push a module or a script. Every instance with `use: store:NAME` takes it up'
      description: Each of those instances tries it first, as at a promotion and a rollback. If one cannot run it, the request is `refused`.
      parameters:
        - {$ref: '#/components/parameters/File'}
        - {name: replaces, in: query, schema: {type: string}, description: Fail with `conflict` if the plugin has a current version with another SHA-256}
        - {name: force, in: query, schema: {$ref: '#/components/schemas/Force'}}
      requestBody: {$ref: '#/components/requestBodies/Module'}
      responses:
        '200': {$ref: '#/components/responses/Plugin'}
        default: {$ref: '#/components/responses/Error'}

  /plugins/{name}/script:
    parameters: [{$ref: '#/components/parameters/Name'}]
    get:
      summary: The text of a stored script
      description: Fails with `refused` for a WebAssembly module.
      x-full-token: true
      parameters:
        - {name: sha256, in: query, schema: {type: string}, description: The candidate or one of the versions. The default is the current one}
      responses:
        '200':
          description: The script's first file
          content:
            application/json:
              schema:
                type: object
                required: [sha256, file, text]
                properties:
                  sha256: {type: string}
                  file: {type: string}
                  text: {type: string}
                  imports: {type: array, items: {type: string}, description: The other files that were pushed with it}
        default: {$ref: '#/components/responses/Error'}

  /plugins/{name}/candidate:
    parameters: [{$ref: '#/components/parameters/Name'}]
    put:
      summary: Upload a module or a script to preview and then promote. No instance takes it up
      description: It replaces the plugin's earlier candidate.
      parameters: [{$ref: '#/components/parameters/File'}]
      requestBody: {$ref: '#/components/requestBodies/Module'}
      responses:
        '200': {$ref: '#/components/responses/Plugin'}
        default: {$ref: '#/components/responses/Error'}

  /plugins/{name}/promote:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: Make the candidate the current version
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                sha256: {type: string, description: Fail with `conflict` unless this is the candidate}
                force: {$ref: '#/components/schemas/Force'}
      responses:
        '200': {$ref: '#/components/responses/Plugin'}
        default: {$ref: '#/components/responses/Error'}

  /plugins/{name}/rollback:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      summary: Go back one version, or to a given one
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                to: {type: string, description: The start of a version's SHA-256}
                force: {$ref: '#/components/schemas/Force'}
      responses:
        '200': {$ref: '#/components/responses/Plugin'}
        default: {$ref: '#/components/responses/Error'}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  parameters:
    Name: {name: name, in: path, required: true, schema: {type: string, pattern: '^[A-Za-z0-9_-]{1,64}$'}}
    Sink: {name: sink, in: path, required: true, schema: {type: string, pattern: '^[A-Za-z0-9_-]{1,64}$'}}
    Consumer: {name: consumer, in: path, required: true, schema: {type: string}}
    File: {name: file, in: query, schema: {type: string}, description: "A script's file name, which gives its language and is shown in errors. The default is NAME.ts"}
    Source: {name: source, in: query, schema: {$ref: '#/components/schemas/Member'}}
    Schema: {name: schema, in: query, required: true, schema: {type: string}, description: The database}
    Table: {name: table, in: query, required: true, schema: {type: string}}

  requestBodies:
    Module:
      required: true
      description: A WebAssembly module, or the text of one script that has no imports. A body that is sent as application/wasm is never read as text.
      content: {application/wasm: {}, text/plain: {}}

  responses:
    Error: {description: A failure, content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}}
    Definition: {description: The definition, content: {application/json: {schema: {$ref: '#/components/schemas/Definition'}}}}
    Findings: {description: The findings, content: {application/json: {schema: {$ref: '#/components/schemas/Findings'}}}}
    Plugin: {description: The plugin, content: {application/json: {schema: {$ref: '#/components/schemas/Plugin'}}}}
    PlacedConsumer:
      description: The consumer at its new position
      content:
        application/json:
          schema:
            type: object
            required: [consumer]
            properties:
              consumer: {$ref: '#/components/schemas/Consumer'}
              trimmed_before: {type: string, format: date-time, description: Set if the stream no longer reaches as far back as was asked. It begins at this time}
              unmoved: {type: boolean, description: 'It has yet to read earlier messages, and so was left where it is'}
              snapshots: {type: array, items: {type: string}, description: The IDs of those that were queued for it}
    Sink: {description: The sink, content: {application/json: {schema: {$ref: '#/components/schemas/Sink'}}}}
    Table: {description: The definition, content: {application/json: {schema: {$ref: '#/components/schemas/Table'}}}}

  schemas:
    Error:
      type: object
      required: [code, message]
      properties:
        code:
          description: |
            400 `invalid`; 401 `unauthorized`; 403 `read_only`, `cross_site`; 404 `not_found`; 405 `wrong_method`;
            409 `conflict`, `defined_in_files`, `old_stream`; 413 `too_large`; 422 `refused` (well formed, but it cannot be done);
            429 `busy`; 503 `unavailable` (no leader, no NATS, or the gateway is starting)
          enum: [invalid, unauthorized, read_only, cross_site, not_found, wrong_method, conflict, defined_in_files, too_large,
            old_stream, refused, busy, unavailable]
        message: {type: string, description: 'The cause and the fix, for a person'}
        findings: {type: array, items: {$ref: '#/components/schemas/Finding'}, description: Those of a change that was tried and cannot run}
        can_force: {type: boolean, description: The change would be accepted with `force`}

    Force:
      type: boolean
      description: Accept the errors that the state of a server causes, as for a source that is down on purpose. A mistake in the definition or the plugin is still refused
    Time: {type: string, format: date-time}
    GivenTime: {type: string, description: 'An age such as `5m`, a time with its zone such as `2026-12-25T10:00:00Z`, or one without, which is in the zone of the gateway'}
    Key: {type: array, items: {type: string}, description: The names of the key's columns}
    Member: {type: string, description: A source's name. Needed only in a group}
    State:
      description: An instance is `standby` only while no gateway leads it.
      enum: [streaming, standby, paused, stalled, starting, retrying, halted]
    FailedLetters:
      type: array
      items: {type: object, required: [id, reason], properties: {id: {type: integer}, reason: {type: string}}}

    Me:
      type: object
      required: [read_only, gateway, version, definitions]
      properties:
        read_only: {type: boolean}
        gateway: {type: string}
        version: {type: string}
        definitions: {enum: [both, files, nats], description: 'With `files`, no instance can be created, edited, paused or deleted'}
        inherits_plugins: {type: boolean, description: "The gateway's `defaults` block has plugins, which a definition's own list replaces"}

    Gateway:
      type: object
      required: [name, answers, leads, stands_by]
      properties:
        name: {type: string}
        answers: {type: boolean, description: False if it was heard of lately but did not reply}
        version: {type: string}
        started: {$ref: '#/components/schemas/Time'}
        leads: {type: array, items: {type: string}}
        stands_by: {type: array, items: {type: string}}

    LogRecord:
      type: object
      required: [time, gateway, level, message, fields]
      properties:
        time: {$ref: '#/components/schemas/Time'}
        gateway: {type: string}
        level: {enum: [info, warn, error]}
        message: {type: string}
        instance: {type: string}
        fields: {type: object, additionalProperties: {type: string}}

    Instance:
      type: object
      description: |
        Counters only grow while one gateway leads. A rate is the difference between two replies over the difference
        of their `sampled`; start afresh when `leader` changes or a counter falls.
      required: [name, state, standbys, defined_in, sampled, rows_per_second, totals, sources, plugins, outputs, consumers]
      properties:
        name: {type: string}
        state: {$ref: '#/components/schemas/State'}
        reason: {type: string, description: 'Why it is halted, retrying or stalled'}
        mend: {type: string, description: The command that fixes a halt. A word in capitals is for the operator to fill in}
        refused: {type: string, description: Why the newest definition is not in force}
        blocked_by: {type: string, description: The consumer for which a full stream waits}
        slow_lookup: {type: string, description: 'A lookup that has lately run for over half of the time. Every output waits for it'}
        leader: {type: string}
        standbys: {type: array, items: {type: string}}
        defined_in: {enum: [file, nats, flag], description: '`flag` is `--source`'}
        file: {type: string}
        revision: {type: integer, description: That of the stored definition in force}
        rows_per_second: {type: number, description: Read in the last two seconds}
        chain: {type: string, description: The version in each message's Sluice-Chain header}
        sampled: {$ref: '#/components/schemas/Time'}
        lag_seconds: {type: number, description: That of the source that is furthest behind. Left out while unknown}
        totals:
          type: object
          required: [transactions, rows_read, bytes_read, rows_published, messages, bytes_published, dead_letters, skipped_rows]
          properties:
            transactions: {type: integer}
            rows_read: {type: integer}
            bytes_read: {type: integer}
            rows_published: {type: integer}
            messages: {type: integer}
            bytes_published: {type: integer}
            dead_letters: {type: integer, description: Those that are waiting}
            skipped_rows: {type: integer}
        sources: {type: array, items: {$ref: '#/components/schemas/Source'}}
        plugins: {type: array, items: {$ref: '#/components/schemas/PluginStep'}, description: The chain that every change passes}
        outputs: {type: array, items: {$ref: '#/components/schemas/Output'}}
        sinks: {type: array, items: {$ref: '#/components/schemas/Sink'}}
        relays: {type: array, items: {$ref: '#/components/schemas/Relay'}}
        consumers: {type: array, items: {$ref: '#/components/schemas/Consumer'}}
        expired_consumers:
          type: array
          description: Durable consumers that had an inactivity limit and are gone
          items: {type: object, required: [name, noticed], properties: {name: {type: string}, noticed: {$ref: '#/components/schemas/Time'}}}
        stream:
          type: object
          required: [name, messages, bytes, max_bytes]
          properties:
            name: {type: string}
            messages: {type: integer}
            bytes: {type: integer}
            max_bytes: {type: integer}
            trimmed_since: {type: string, format: date-time, description: When changes were first removed}
            unread_before: {type: string, format: date-time, description: Changes stored before this time were trimmed with no durable consumer having acknowledged them}

    Source:
      type: object
      required: [name, state, blocked_seconds, counters]
      properties:
        name: {type: string}
        state: {$ref: '#/components/schemas/State'}
        reason: {type: string}
        address: {type: string, description: 'host:port, or a folder of binlog files'}
        position: {type: string}
        gtids: {type: string, description: Cut short after 16 KiB. The cursor's route gives all}
        lag_seconds: {type: number}
        blocked_seconds: {type: number, description: How long reading has waited for plugins or the stream}
        counters:
          type: object
          required: [rows, bytes, errors]
          properties:
            rows: {type: integer, description: Rows read of captured tables}
            bytes: {type: integer, description: Their size in the binlog}
            errors: {type: integer, description: Reconnects and skipped events}
        cascades: {$ref: '#/components/schemas/Cascades'}
        views: {type: array, items: {$ref: '#/components/schemas/View'}}
        replica:
          type: object
          description: Left out unless the server replicates from another
          properties:
            lag_seconds: {type: number, description: How far it is behind its primary. Left out if the account may not see that}
            stopped: {type: string, description: Which channels do not work}
            left_out: {type: string, description: Which captured tables its filters keep from it}
        warnings: {type: array, items: {type: string}, description: About the server's settings and the encryption of the connections to it}
        delays: {type: array, items: {$ref: '#/components/schemas/Delay'}}

    Delay:
      type: object
      description: Why the reading of a table has made no progress for two seconds or more
      required: [reader, reason, seconds, needs_attention]
      properties:
        reader: {enum: [snapshot, view, cascades, sink]}
        table: {$ref: '#/components/schemas/TableName'}
        reason: {type: string}
        seconds: {type: number, description: How long it has lasted}
        needs_attention: {type: boolean, description: It has lasted long enough for the alarm `read_delayed`}

    View:
      type: object
      description: A view, as of its source's `position`
      required: [name, state, waiting, rows, lag_seconds]
      properties:
        name: {$ref: '#/components/schemas/TableName'}
        state: {enum: [current, refreshing, snapshotting, stopped], description: '`current` says that it has published all the changes that were read'}
        reason: {type: string, description: Why it is stopped}
        waiting: {type: integer, description: About how many rows are still to be read}
        rows: {type: integer, description: Rows that it has published outside snapshots}
        lag_seconds: {type: number, description: How long ago the oldest change that it has not published was read}

    Cascades:
      type: object
      description: Left out unless a foreign key can change a captured table
      required: [keys, index_bytes, rows, misses]
      properties:
        keys: {type: array, items: {$ref: '#/components/schemas/CascadeKey'}}
        index_bytes: {type: integer, description: What the index of child rows takes on the leader's disk}
        rows: {type: integer, description: Rows that were worked out}
        misses: {type: integer, description: Times that they could not be}

    CascadeKey:
      type: object
      description: A foreign key that can change a captured table, by itself or through others
      required: [name, table, parent, state]
      properties:
        name: {type: string}
        table: {$ref: '#/components/schemas/TableName'}
        parent: {$ref: '#/components/schemas/TableName'}
        on_delete: {enum: [cascade, set null]}
        on_update: {enum: [cascade, set null]}
        state: {enum: [followed, logged, reading, waiting, failed], description: '`logged` says that the server logs the rows itself'}
        reason: {type: string, description: Why it has failed}
        unchecked: {type: boolean, description: 'Before MySQL 5.7.21, that its table is still to be checked for cascades which the server left out'}
        rows: {type: integer, description: 'While `reading`, the rows of its table that are in the index'}
        estimate: {type: integer, description: The server's guess of all those rows}

    PluginStep:
      type: object
      required: [name, kind, on_error, rows_out, counters]
      properties:
        name: {type: string}
        kind: {enum: [stock, store, file]}
        sha256: {type: string, description: The module that runs. A stock plugin has none}
        on_error: {enum: [halt, dead_letter, skip]}
        rows_out: {type: integer}
        counters:
          type: object
          required: [rows, seconds, errors]
          properties:
            rows: {type: integer, description: Changes given to it}
            seconds: {type: number, description: Its time over all copies}
            errors: {type: integer, description: Changes that it failed on}

    Output:
      type: object
      required: [prefix, format, plugins, counters]
      properties:
        prefix: {type: string}
        format: {enum: [json, debezium-json, canal-json, canal-proto]}
        plugins: {type: array, items: {$ref: '#/components/schemas/PluginStep'}}
        counters:
          type: object
          required: [rows, bytes, seconds, errors]
          properties:
            rows: {type: integer, description: Rows published}
            bytes: {type: integer, description: Bytes published}
            seconds: {type: number, description: Time spent in its own plugins}
            errors: {type: integer, description: Failures of its own plugins}

    Relay:
      type: object
      required: [kind, output, address, consumer, state, lag_seconds, messages, errors]
      properties:
        kind: {enum: [kafka, rocketmq, rabbitmq, webhook]}
        output: {type: string, description: The prefix of the output that it forwards}
        address: {type: string, description: Without any secret}
        consumer: {type: string, description: The durable consumer that keeps its position}
        state: {enum: [starting, following, retrying]}
        reason: {type: string, description: Why it is retrying}
        attempts: {type: integer, description: The failures since the last write that succeeded}
        lag_seconds: {type: number, description: How long the oldest message that the target lacks has been in the stream}
        messages: {type: integer, description: Messages that the target has confirmed}
        errors: {type: integer, description: Attempts that failed}

    Sink:
      type: object
      description: While no gateway leads the instance, only `name`, `url` and `output` say anything.
      required: [name, url, output, state, lag_seconds, tables, tables_to_copy, counters]
      properties:
        name: {type: string}
        url: {type: string, description: Without its login and its options}
        output: {type: string, description: The prefix of the output that it reads}
        state: {enum: [starting, copying, following, paused, retrying, halted], description: Changes also flow while it is `copying`}
        reason: {type: string, description: 'Why it is retrying or halted, or why its copies wait'}
        warning: {type: string, description: 'Set if the connection to a MySQL target has old encryption, or has fallen back to none'}
        lag_seconds: {type: number, description: How long the oldest change that the target lacks has been in the stream}
        tables: {type: integer}
        tables_to_copy: {type: integer, description: Those whose copy is under way or waits}
        copy:
          type: object
          description: The copy that is under way
          required: [table, cause, rows, estimate]
          properties:
            table: {$ref: '#/components/schemas/TableName'}
            cause: {type: string, description: Why the table is being copied}
            rows: {type: integer}
            estimate: {type: integer, description: The source's guess of all the rows}
            problem: {type: string, description: Why the source cannot be read just now}
        delay: {$ref: '#/components/schemas/Delay'}
        left_out:
          type: array
          description: The first 100 tables that the sink cannot keep
          items: {type: object, required: [table, reason], properties: {table: {$ref: '#/components/schemas/TableName'}, reason: {type: string}}}
        counters:
          type: object
          required: [changes, copied, errors, refused]
          properties:
            changes: {type: integer, description: Rows that the stream's changes wrote or deleted}
            copied: {type: integer, description: Rows that copies wrote}
            errors: {type: integer, description: Attempts that failed}
            refused: {type: integer, description: Rows that `on_error` skipped or made dead letters}

    Consumer:
      type: object
      description: A durable consumer of the stream
      required: [name, kind, backlog, unacknowledged, redelivered, lag_seconds]
      properties:
        name: {type: string}
        kind: {enum: [nats, sink, relay, canal], description: All but `nats` keep the position of one of Sluice's own readers}
        team: {type: string, description: The login that owns it}
        subjects: {type: array, items: {type: string}, description: Its filters. An instance's status leaves them out}
        output: {type: string, description: The prefix of the one output that it reads}
        backlog: {type: integer, description: 'Messages that it has yet to acknowledge, delivered or not'}
        unacknowledged: {type: integer, description: Those of them that were delivered}
        redelivered: {type: integer, description: Those of them that were delivered more than once}
        lag_seconds: {type: number, description: How long the oldest message of its backlog has been in the stream}
        incomplete: {type: boolean, description: 'It was created after changes had been removed, and without a snapshot'}

    DefinitionText:
      type: string
      description: |
        The YAML of an instance file, of at most 1 MiB. It cannot name a file or a `${VAR}`. A `***` that was read back
        keeps the stored secret, unless the server or plugin that gets it has changed.

    Definition:
      type: object
      required: [name, defined_in, text, paused, revisions]
      properties:
        name: {type: string}
        defined_in: {enum: [file, nats, flag]}
        file: {type: string}
        text: {type: string}
        paused: {type: boolean}
        revision: {type: integer}
        revisions: {type: array, items: {type: integer}, description: 'Those that are kept, oldest first'}
        findings: {type: array, items: {$ref: '#/components/schemas/Finding'}, description: 'After an edit, its warnings and the errors that were forced'}

    Findings:
      type: object
      required: [ok, findings]
      properties:
        ok: {type: boolean, description: No finding is an error}
        findings: {type: array, items: {$ref: '#/components/schemas/Finding'}}

    Finding:
      type: object
      required: [part, level, what]
      properties:
        part: {type: string, description: '`configuration`, or `source of NAME` and the like'}
        level: {enum: [ok, warning, error]}
        what: {type: string}
        fix: {type: string}
        line: {type: integer, description: The line of the definition}
        down: {type: boolean, description: The cause is a server that does not answer}

    Cursor:
      type: object
      required: [source]
      properties:
        source: {type: string}
        address: {type: string}
        position: {type: string, description: 'FILE:OFFSET'}
        gtids: {type: string}
        committed: {$ref: '#/components/schemas/Time'}

    Move:
      type: object
      required: [source, kind, description, target, moved]
      properties:
        source: {type: string}
        kind: {enum: [stay, rewind, skip, jump]}
        description: {type: string, description: Some lines on what repeats or is missed}
        from: {type: string}
        target: {type: string}
        repeated: {type: string, description: A GTID set}
        missed: {type: string, description: A GTID set}
        moved: {type: boolean}
        new_baseline: {type: boolean, description: The table definitions were read afresh}
        undecodable:
          type: array
          description: The first 20 tables with rows after the target whose definition is not known, since later DDL changed it
          items:
            type: object
            required: [table, from, until]
            properties:
              table: {$ref: '#/components/schemas/TableName'}
              from: {type: string, description: The position of the first such row}
              until: {type: string, description: The position after the DDL that follows the last such row}
              refusal: {type: string, description: 'Set if the definition is known, but a plugin refuses it'}
        halts: {type: boolean, description: 'The source would halt at those rows. With `on_table_error: skip` it skips them'}

    TableName:
      type: object
      required: [schema, table]
      properties: {schema: {type: string}, table: {type: string}}

    Table:
      type: object
      description: A table at the source, before any plugin
      required: [schema, table, key, columns, indexes]
      properties:
        schema: {type: string}
        table: {type: string}
        unknown: {type: string, description: Why the definition cannot be trusted. It then has no columns}
        key: {$ref: '#/components/schemas/Key'}
        columns:
          type: array
          items:
            type: object
            required: [name, type, nullable]
            properties: {name: {type: string}, type: {type: string}, nullable: {type: boolean}, charset: {type: string}}
        indexes:
          type: array
          items:
            type: object
            required: [name, unique, columns]
            properties:
              name: {type: string, description: The primary key's is `PRIMARY`}
              unique: {type: boolean}
              columns: {type: array, items: {type: string}, description: An expression is the empty string}

    SchemaChange:
      type: object
      description: What one statement did to one table
      required: [entry, position, kind, table]
      properties:
        entry: {type: integer, description: Grows with each statement in the source's history}
        position: {type: string}
        txn: {type: string}
        time: {$ref: '#/components/schemas/Time'}
        sql: {type: string}
        note: {type: string, description: 'Set if Sluice read the result from the server, and says why'}
        kind: {type: string, description: '`baseline`, `create`, `alter`, `rename`, `truncate` or `drop`'}
        table: {$ref: '#/components/schemas/TableName'}
        renamed_from: {$ref: '#/components/schemas/TableName'}
        rows_changed: {type: boolean}
        before: {$ref: '#/components/schemas/Table'}
        after: {$ref: '#/components/schemas/Table'}

    Shape:
      type: object
      required: [output, schema, table, version, key, columns]
      properties:
        output: {type: string}
        schema: {type: string}
        table: {type: string}
        version: {type: integer}
        key: {$ref: '#/components/schemas/Key'}
        columns:
          type: array
          items:
            type: object
            required: [name, type, nullable]
            properties: {name: {type: string}, type: {type: string}, nullable: {type: boolean}}

    Snapshot:
      type: object
      required: [source, state, rows]
      properties:
        id: {type: string}
        source: {type: string}
        table: {$ref: '#/components/schemas/TableName'}
        more_tables: {type: integer, description: 'In place of `id` and `table`: how many tables a snapshot of all has yet to queue'}
        where: {type: string}
        consumer: {type: string, description: The only consumer that gets it}
        repair: {type: boolean}
        cause: {enum: [cascade, view], description: Set if Sluice queued it to make up for a cascade's or a view's rows that it could not work out}
        state: {enum: [waiting, running, done, failed, cancelled]}
        reason: {type: string, description: 'Why it ended unfinished, or why it makes no progress'}
        rows: {type: integer}
        estimate: {type: integer, description: The server's guess of all the rows}
        seconds_left: {type: integer}

    Plugin:
      type: object
      required: [name, versions]
      properties:
        name: {type: string}
        current: {type: string, description: The SHA-256 in use. Left out while there is only a candidate}
        candidate: {$ref: '#/components/schemas/PluginVersion'}
        versions: {type: array, items: {$ref: '#/components/schemas/PluginVersion'}, description: 'The last 100, oldest first'}

    PluginVersion:
      type: object
      required: [sha256, size, pushed]
      properties:
        sha256: {type: string}
        size: {type: integer}
        pushed: {$ref: '#/components/schemas/Time'}

    DeadLetter:
      type: object
      required: [id, committed, source, txn, op, table, plugin]
      properties:
        id: {type: integer}
        committed: {$ref: '#/components/schemas/Time'}
        source: {type: string}
        txn: {type: string}
        op: {type: string}
        table: {$ref: '#/components/schemas/TableName'}
        plugin: {type: string, description: Empty in a sink's letter}
        sink: {type: string, description: The sink whose target refused the row. The change is then as the plugins left it}
        output: {type: string, description: The one output that missed the change. Left out if all did}
        reason: {type: string, description: 'It may quote the row, so the read-only token is not given it'}
        change: {$ref: '#/components/schemas/Message'}

    Message:
      type: object
      description: |
        A `json` message, byte for byte. Its integers may have more digits than a JavaScript number holds.
        A tail gives a message of another format in this form too, with the values as that format has them, and its name in `format`.
      required: [op, schema]
      additionalProperties: true

    TailEvent:
      type: object
      required: [type]
      properties:
        type:
          enum: [ready, change, emit, notice, heartbeat, error]
          description: Every change that is stored after `ready` is sent.
        subject: {type: string}
        change: {$ref: '#/components/schemas/Message'}
        routed: {type: boolean, description: The change is not on its table's subject in the main output}
        replay: {type: string, description: 'The header Sluice-Replay of a `change` or an `emit`, which may have been stored before'}
        emit:
          type: object
          description: A plugin's own message, such as an `outbox` event
          required: [ts, size]
          properties:
            ts: {type: string, format: date-time, description: When it was stored}
            size: {type: integer, description: In bytes}
            message: {type: string, description: 'The payload, if it is UTF-8'}
            base64: {type: string, contentEncoding: base64, description: Any other payload}
        message: {type: string, description: Of a `notice` or an `error`}

    PreviewEvent:
      type: object
      required: [type]
      properties:
        type:
          enum: [ready, state, difference, log, progress, done, heartbeat, error]
          description: |
            Every change that passes after `ready` is compared or counted as missed. A `state` follows `ready` at once,
            and comes again whenever the instance's state changes. The preview is live only while that is `streaming`.
        state: {$ref: '#/components/schemas/State'}
        message:
          type: string
          description: |
            Of `ready`, where the candidate stands. Of a `state` other than `streaming`, why changes do not pass.
            Of `log`, a line that the candidate printed. Of an `error`, the reason.
        difference:
          type: object
          description: |
            Each line is one row (`SUBJECT OP "TABLE" key=[...] {"before":...,"after":...}`), a plugin's own message
            (`SUBJECT emit PAYLOAD`), `nothing`, or `fails: REASON`. Lines that both chains give are left out, and those
            after the first 100 are counted in a last one.
          required: [op, table, txn, row, live, candidate]
          properties:
            op: {type: string}
            table: {$ref: '#/components/schemas/TableName'}
            txn: {type: string}
            row: {type: integer}
            live: {type: array, items: {type: string}}
            candidate: {type: array, items: {type: string}}
        counts:
          type: object
          description: Of `progress` and `done`
          required: [compared, differing, missed]
          properties: {compared: {type: integer}, differing: {type: integer}, missed: {type: integer}}

    VerifyEvent:
      type: object
      required: [type]
      properties:
        type: {enum: [progress, done, heartbeat, error]}
        message: {type: string, description: Of an `error`}
        source_rows: {type: integer}
        stream_rows: {type: integer}
        repair: {type: string, description: The ID of the snapshot that was queued}
        report:
          type: object
          description: Of `done`. The table matches if `differing` is 0 and `unseen` is left out.
          required: [table, output, position, rows, differing]
          properties:
            table: {$ref: '#/components/schemas/TableName'}
            output: {type: string}
            sink: {type: string, description: The sink whose target was read}
            repaired: {type: boolean, description: What differed has been written to the sink's target}
            position: {type: string}
            rows: {type: integer}
            differing: {type: integer}
            unseen: {type: integer, description: Rows that cannot be judged}
            notes: {type: array, items: {type: string}}
            differences:
              type: array
              items:
                type: object
                required: [key, kind]
                properties:
                  key: {type: string}
                  kind: {enum: [missing, extra, different]}
                  columns: {type: array, items: {type: string}}
