import {
  type BinaryOperationNode,
  OperatorNode,
  PostgresDialect,
  PostgresQueryCompiler,
  PrimitiveValueListNode,
  type QueryCompiler,
  SelectQueryNode,
} from 'kysely';

/** Lets a query that was written for SQLite mean the same in PostgreSQL, at about the same cost. */
export class LikeSqlite extends PostgresDialect {
  override createQueryCompiler(): QueryCompiler {
    return new ListCompiler();
  }
}

class ListCompiler extends PostgresQueryCompiler {
  protected override visitBinaryOperation(node: BinaryOperationNode): void {
    const { leftOperand, rightOperand } = node;
    const operator = OperatorNode.is(node.operator) ? node.operator.operator : undefined;
    if ((operator === 'in' || operator === 'not in') && PrimitiveValueListNode.is(rightOperand)) {
      // As one array, a list may be empty, or longer than a statement may have parameters.
      this.visitNode(leftOperand);
      this.append(operator === 'in' ? ' = any(' : ' <> all(');
      this.appendValue(rightOperand.values);
      this.append(')');
    } else if (operator === 'not in' && SelectQueryNode.is(rightOperand)) {
      // PostgreSQL would read a large subquery once for each row. Neither side may hold nulls.
      this.append('not exists (select from ');
      this.visitNode(rightOperand);
      this.append(' as listed (item) where listed.item = ');
      this.visitNode(leftOperand);
      this.append(')');
    } else super.visitBinaryOperation(node);
  }
}

/** PostgreSQL's text cannot hold NUL. It is stored as two characters, in a way that keeps the order of texts. */
export function escapeNul(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(escapeNul);
  return typeof value === 'string' ? value.replaceAll('\x01', '\x01\x02').replaceAll('\0', '\x01\x01') : value;
}

export function unescapeNul(text: string): string {
  return text.replaceAll('\x01\x01', '\0').replaceAll('\x01\x02', '\x01');
}
