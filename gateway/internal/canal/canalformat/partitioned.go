package canalformat

func (t *table) PartitionColumns() []int { return t.hashed }
