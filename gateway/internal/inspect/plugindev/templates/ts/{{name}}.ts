// This script writes the column email in lower case, in every table that has it.
export default function (change: Change) {
  for (const row of change.rows) {
    if (row.email) row.email = row.email.toLowerCase();
  }
}
