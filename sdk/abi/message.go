package abi

// Version is the version of the ABI that this package describes.
const Version = 1

// The first byte of a reply.
const (
	StatusOK = iota
	StatusError
)

// WithholdSQL is the flag in the reply to configure that keeps row-changing SQL out of messages.
const WithholdSQL = 1

// The flags of a plan.
const (
	PlanProcess = 1 << iota
	PlanShape
	PlanExposes
)

// Where an output column's values come from.
const (
	SourceCarried = iota
	SourceReplaced
	SourceAdded
)

// The tags of edits.
const (
	EditDrop = iota + 1
	EditSet
	EditRoute
	EditCopy
	EditEmit
	EditFail
	EditOp
	EditCopyAs
)

// The images of a change.
const (
	Before = iota
	After
)

// Has tells whether a change of this operation has the image.
func (op Op) Has(image uint8) bool {
	if image == Before {
		return op == Update || op == Delete
	}
	return image == After && op != Delete
}

// MayBecome tells whether an edit may give a change this other operation. A snapshot's rows are no changes.
func (op Op) MayBecome(other Op) bool {
	return op == other || op != Snapshot && other >= Insert && other <= Delete
}
