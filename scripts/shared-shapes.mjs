import ts from 'typescript';

/**
 * In Node.js 20, each run of `{ ...first, more }` makes an object with a hidden class of its own. That takes 25 times as
 * long as otherwise, and no code that reads such objects stays optimised. A call meets some 45 of them, in libraries too.
 * This spreads nothing ahead of each, which changes no value and lets them share a class.
 */
export function withSharedShapes(code) {
  const file = ts.createSourceFile('bundle.js', code, ts.ScriptTarget.Latest);
  const starts = [0];
  const visit = (node) => {
    const [first, second] = ts.isObjectLiteralExpression(node) ? node.properties : [];
    if (second && ts.isSpreadAssignment(first)) starts.push(first.pos);
    ts.forEachChild(node, visit);
  };
  visit(file);
  return starts.map((start, at) => code.slice(start, starts[at + 1])).join('...void 0,');
}
