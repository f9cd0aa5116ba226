package change

import "slices"

const (
	// MeasuredRow is the size from which a row's next form is measured before it is written.
	// A buffer that grew step by step would leave several copies of it behind.
	MeasuredRow = 2 << 20
	// LargeRow is the size from which a row is worked on alone, and each of its forms is given back
	// to the system as soon as the next is made. The collector by itself comes too late for that.
	LargeRow = 16 << 20
)

// Measure returns about how many bytes write makes of a value, and seldom less. It tries a long value piece by piece.
func Measure(value []byte, write func(dst, value []byte) []byte) (size int) {
	const pieceSize = 48 << 10 // it splits no group of base64, and no number of a VECTOR
	var scratch []byte
	for piece := range slices.Chunk(value, pieceSize) {
		scratch = write(scratch[:0], piece)
		size += len(scratch)
	}
	return size + size/64
}
