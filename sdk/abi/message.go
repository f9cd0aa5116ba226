package abi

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

// RuleKind says what Sluice does about a rule in a plugin's settings.
type RuleKind uint8

// The kinds of rule.
const (
	// Required is refused unless it matches something in a source, or once did.
	Required RuleKind = iota
	// Optional may match nothing.
	Optional
	// Choice may match nothing, unless a real name is one letter away from it.
	Choice
	// Reveal lets the columns that it matches be published, although they come from hidden ones.
	Reveal
)

// The flags of a rule.
const (
	RuleHides = 1 << iota
	RuleInEachTable
)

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
	SourceLookedUp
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
