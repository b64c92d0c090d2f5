/** A function, its script, a line and a column, and two zeros for where it is declared. */
type Frame = [string, string, number, number, number, number];
/** The callers of a function that is running, innermost first. */
type StackOf = (callee: Function, depth: number) => Frame[];
/** `set` returns what removes the hook. */
type MakeHook = (stackOf: StackOf) => { set(): Function; list(): unknown };
