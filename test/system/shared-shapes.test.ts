import { runInNewContext } from 'node:vm';
import { expect, it } from 'vitest';
import { withSharedShapes } from '../../scripts/shared-shapes.mjs';

it('changes only object literals that begin with a spread, and no value', () => {
  const code = `const a={x:1},{...rest}=a,odd=JSON.parse('{"__proto__":2}');
    JSON.stringify([{...a},{y:0,...a},{...{...a,y:2},x:3},{ /* first */ ...odd,y:4},rest,"{...a,b}",\`{...\${a.x},b}\`])`;
  const changed = withSharedShapes(code);

  expect(changed.split('...void 0,').length - 1).toBe(3);
  expect(runInNewContext(changed)).toBe(runInNewContext(code));
});
