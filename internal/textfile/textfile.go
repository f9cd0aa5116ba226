// Package textfile is the one place where the bytes of a person's file become text.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode drops a byte order mark, and converts the UTF-16 that one announces. All other bytes stay as they are.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces broken UTF-16, and so cannot fail
	return text
}

// Read returns the decoded text of a file, all of which must be valid UTF-8.
func Read(path string, maxMiB int) ([]byte, error) {
	text, err := ReadUnchecked(path, maxMiB)
	if err != nil {
		return nil, err
	}
	return text, Check(path, text)
}

// ReadUnchecked is Read for a file that may rightly hold other bytes, as in its comments.
func ReadUnchecked(path string, maxMiB int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(maxMiB)<<20+1))
	if len(data) > maxMiB<<20 {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxMiB)
	}
	return Decode(data), err
}

// Check names the first line that is not UTF-8. It does not quote the line, which may hold a password.
func Check(name string, text []byte) error {
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) {
			return fmt.Errorf("%s:%d: this line is not UTF-8; save the file as UTF-8", name, number)
		}
	}
	return nil
}
