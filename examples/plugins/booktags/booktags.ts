// Publishes shop.book_tag in place of shop.book, with a row for each element of the JSON array in `tags`.
export const tables = 'shop\\.book';
export const into = 'shop.book_tag';
export const columns = { drop: ['tags'], add: { tag: 'varchar(40) not null' }, key: ['id', 'tag'] } satisfies Columns;

// Sluice compares the rows of an update's two images, and publishes only those that differ.
export function split(book: Row) {
  // MariaDB keeps JSON as text.
  const tags: string[] = (typeof book.tags === 'string' ? JSON.parse(book.tags) : book.tags) ?? [];
  const distinct = new Set(tags.map((tag) => tag.trim().toLowerCase()));
  return Array.from(distinct, (tag) => ({ tag }));
}
