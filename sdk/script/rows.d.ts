// The types of rows.

/** A row whose columns are not known in advance. */
type AnyRow = Record<string, any>;

/** A table's name, as schema.table. */
type TableName = string;

/** One image of a change, with a property for each column. */
type Row<T extends TableName = TableName> = AnyRow;
