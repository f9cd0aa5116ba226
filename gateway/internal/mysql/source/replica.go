package source

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/mysqlconn"
)

// register announces the connection as a replica and returns its id. A server drops the older of two
// replicas with one id, so unless the operator chose it, it is one that no replica has.
func register(conn *client.Conn, id uint32, info *Info) (uint32, error) {
	if id == 0 {
		taken, err := replicaIDs(conn, info)
		if err != nil {
			return 0, err
		}
		for id == 0 || taken[id] {
			id = rand.Uint32() | 1<<31
		}
	}
	const name = "sluice"
	packet := append(append(binary.LittleEndian.AppendUint32(nil, id), byte(len(name))), name...)
	packet = append(packet, make([]byte, 12)...) // no user, password, port, rank or source id
	if err := mysqlconn.Send(conn, mysql.COM_REGISTER_SLAVE, packet); err != nil {
		return 0, err
	}
	if _, err := conn.ReadOKPacket(); err != nil {
		return 0, fmt.Errorf("register as a replica: %w", err)
	}
	return id, nil
}

func replicaIDs(conn *client.Conn, info *Info) (map[uint32]bool, error) {
	list := "SHOW SLAVE HOSTS"
	if !info.MariaDB && info.Version >= 80022 {
		list = "SHOW REPLICAS"
	}
	taken := map[uint32]bool{}
	for _, query := range []string{"SELECT @@server_id", list} {
		rows, err := mysqlconn.Query(conn, query)
		if refusal, ok := errors.AsType[*mysql.MyError](err); ok && refusal.Code == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR {
			continue // MariaDB lists replicas to administrators only, which leaves it to 31 random bits
		}
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			id, _ := strconv.ParseUint(row[0], 10, 32)
			taken[uint32(id)] = true
		}
	}
	return taken, nil
}

func requestDump(conn *client.Conn, from binlog.Position, id uint32, mode mode, mariaDB bool) error {
	const stopAtEnd, sendAnnotations = 1, 2
	var flags uint16
	if mode == toEnd {
		flags |= stopAtEnd
	}
	if mariaDB {
		flags |= sendAnnotations
	}
	le := binary.LittleEndian
	if from.File == "" && !mariaDB {
		set, err := from.GTIDs.Encode()
		if err != nil {
			return err
		}
		packet := le.AppendUint32(le.AppendUint16(nil, flags), id)
		packet = le.AppendUint64(le.AppendUint32(packet, 0), binlog.FirstOffset)
		return mysqlconn.Send(conn, mysql.COM_BINLOG_DUMP_GTID, append(le.AppendUint32(packet, uint32(len(set))), set...))
	}
	offset := max(from.Offset, binlog.FirstOffset)
	if offset > math.MaxUint32 {
		offset = binlog.FirstOffset // the command cannot say more; the Reader skips ahead
	}
	packet := le.AppendUint32(nil, uint32(offset))
	packet = le.AppendUint32(le.AppendUint16(packet, flags), id)
	return mysqlconn.Send(conn, mysql.COM_BINLOG_DUMP, append(packet, from.File...))
}
