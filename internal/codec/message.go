// Package codec reads and writes the bytes that pass between Sluice and its plugins, as docs/abi.md gives them.
package codec

// Version is the version of the ABI that this package describes.
const Version = 1

// The first byte of a reply.
const (
	StatusOK = iota
	StatusError
)

// The flags in the reply to configure.
const (
	// WithholdSQL keeps row-changing SQL out of messages.
	WithholdSQL = 1 << iota
	// HasRules says that a list of rules follows.
	HasRules
)

// The flags of a rule.
const (
	RuleHides = 1 << iota
	RuleInEachTable
	RuleInPart
)

// The flags of a plan.
const (
	PlanProcess = 1 << iota
	PlanShape
	PlanExposes
	PlanSpares
	PlanSplits
)

// Where an output column's values come from.
const (
	SourceCarried = iota
	SourceReplaced
	SourceAdded
	SourceLookedUp
	SourceConverted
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
	EditRow
)
