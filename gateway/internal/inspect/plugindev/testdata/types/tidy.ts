export const tables = 'shop\\.user';
export const columns = { add: { domain: 'varchar(255)' }, retype: { price: 'double' } };

export default function (change: Change) {
  if (change.after?.email) change.after.domain = change.after.email.split('@')[1];
  if (change.after?.emial) change.drop(); // wrong
  change.latest('title').trim();
  change.latest('titel'); // wrong
  for (const row of change.rows) {
    row.domian = ''; // wrong
    row.price = Number(row.price);
    row.title = 1; // wrong
    row.name.trim(); // wrong
    row.age = 7;
    row.age = '7'; // wrong
    row.fromJavaScript = row.constant;
    (row as AnyRow)[sluice.with.column] = null;
  }
  user(change as Change<'shop.user'>);
}

function user(change: Change<'shop.user'>) {
  const row = change.after!;
  row.domain = row.name.trim() + (row.id + 1);
  row.email.trim(); // wrong
  row.title; // wrong
  row.id = 1n; // wrong
}

type Misspelt = Change<'shop.usr'>; // wrong

declare global {
  interface AddedColumns { age: number }
}
