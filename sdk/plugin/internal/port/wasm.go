//go:build wasip1

package port

import "unsafe"

var (
	guest  Guest
	buffer []byte
)

//go:wasmexport sluice_abi_v1
func version() {}

//go:wasmexport sluice_buffer
func allocate(size uint32) unsafe.Pointer {
	buffer = make([]byte, size)
	return unsafe.Pointer(unsafe.SliceData(buffer))
}

//go:wasmexport sluice_settings
func settings(length uint32) uint64 { return locate(NewGuest().Settings(buffer[:length])) }

//go:wasmexport sluice_configure
func configure(length uint32) uint64 {
	guest = NewGuest()
	return locate(guest.Configure(buffer[:length]))
}

//go:wasmexport sluice_bind
func bind(length uint32) uint64 { return locate(guest.Bind(buffer[:length])) }

//go:wasmexport sluice_process
func process(length uint32) uint64 { return locate(guest.Process(buffer[:length])) }

//go:wasmexport sluice_ddl
func ddl(length uint32) uint64 { return locate(guest.DDL(buffer[:length])) }

func locate(reply []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(reply))))<<32 | uint64(len(reply))
}

// Log writes a line to Sluice's log.
//
//go:wasmimport sluice log
func Log(level uint32, message string)

// Count adds to a counter.
//
//go:wasmimport sluice count
func Count(name string, n uint64)

//go:wasmimport sluice lookup
func lookup(request unsafe.Pointer, length uint32) uint32

//go:wasmimport sluice lookup_result
func lookupResult(into unsafe.Pointer)

// Lookup runs a lookup and returns its result, which the caller may keep.
func Lookup(request []byte) []byte {
	result := make([]byte, lookup(unsafe.Pointer(unsafe.SliceData(request)), uint32(len(request))))
	lookupResult(unsafe.Pointer(unsafe.SliceData(result)))
	return result
}
