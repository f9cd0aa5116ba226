package jsonformat

func (e *tableEncoder) PartitionColumns() []int { return e.router.PartitionColumns() }
