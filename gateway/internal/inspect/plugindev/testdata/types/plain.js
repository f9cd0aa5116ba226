// @ts-check
export const columns = { add: { fromJavaScript: 'text' } };

/** @param {Change} change */
export default (change) => change.after?.emial; // wrong
