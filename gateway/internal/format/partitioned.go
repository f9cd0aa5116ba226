package format

// Partitioned is a TableEncoder whose rows' values may choose their partitions.
type Partitioned interface {
	// PartitionColumns lists the columns that do.
	PartitionColumns() []int
}

// PartitionColumns lists the columns that choose a row's partition.
func (r *Router) PartitionColumns() []int { return r.hashed }
