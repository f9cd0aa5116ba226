package tcp

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/rules"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
)

const (
	lengthSize = 4
	// maxFrame leaves room for the longest filter, which is all that makes a request long.
	maxFrame = rules.MaxFilterSize + 4<<10
)

// readPacket reads one frame. Its memory grows with the bytes that arrive, not with the length they claim.
func readPacket(r io.Reader) (wire.Packet, error) {
	var length [lengthSize]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return wire.Packet{}, err
	}
	size := int64(binary.BigEndian.Uint32(length[:]))
	if size > maxFrame {
		return wire.Packet{}, fmt.Errorf("%w: a frame of %d bytes, and the limit is %d", wire.ErrMalformed, size, maxFrame)
	}
	var frame bytes.Buffer
	if _, err := io.CopyN(&frame, r, size); err != nil {
		return wire.Packet{}, err
	}
	return wire.ParsePacket(frame.Bytes())
}
