import { isUpstreamCall } from '@myrmex/protocol';
import { Fragment, type JSX } from 'preact';
import { Badge } from '../../ui/index.ts';
import { pageUrl } from '../../ui/router.ts';

export function HostLinks({ ids }: { ids: readonly string[] }): JSX.Element {
  return (
    <>
      {ids.map((id, at) => (
        <Fragment key={id}>
          {at > 0 && ', '}
          <a class="host" href={pageUrl(['fleet', id])}>
            {id}
          </a>
        </Fragment>
      ))}
    </>
  );
}

/** Where a call went. An upstream server has no page. */
export function Destination({ call }: { call: { agent_id: string | null; tool: string | null } }): JSX.Element | null {
  if (!call.agent_id) return null;
  return isUpstreamCall(call) ? <span>{call.agent_id} (upstream)</span> : <HostLinks ids={[call.agent_id]} />;
}

export function Tags({ tags }: { tags: readonly string[] }): JSX.Element | null {
  if (tags.length === 0) return null;
  return (
    <span class="row tags">
      {tags.map((tag) => (
        <Badge key={tag}>{tag}</Badge>
      ))}
    </span>
  );
}
