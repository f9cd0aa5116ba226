export const columns = { add: { constant: 'int' }, drop: ['a'] } as const satisfies Columns;

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
type Differing<Want, Got> = { [C in keyof Want & keyof Got]: Same<Want[C], Got[C]> extends true ? never : C }[keyof Want & keyof Got] | Exclude<keyof Want, keyof Got>;
declare function none<T extends never>(): void;

none<Differing<{
  a: bigint; b: number; c: bigint; d: number; e: number; f: number; g: string; h: string; i: string; j: string | null;
  k: 'new' | "it's" | 'a,b' | ''; l: string; m: Uint8Array; n: Uint8Array; o: Float32Array; p: any; q: string; r: string; s: string; t: string; u: number;
}, Row<'all.types'>>>();
none<Differing<{ 'first name': string; '"; */ \\\n\u2028${`': number; __proto__: number; 名前: string; '1': number; twin: number }, Row<'a.b.c'>>>();
none<Differing<{ a: number }, Row<'all.types'>>>(); // wrong
