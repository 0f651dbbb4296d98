import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { findProgram, needs } from '../support/needs.ts';
import { run, start, until } from '../support/processes.ts';
import { expectBothEndings, plantDeaths } from './faults.ts';
import { SHELLS } from './host.ts';
import { COMPLETE, PEER_V6, SERVICE, setUp, TRAFFIC, TUNNEL } from './network.ts';

describe.each(SHELLS)('under %s, until it is reverted or its time is up', (shell) => {
  it('loss drops that share of packets', async (context) => {
    const { chaos, options, delivered, isUntouched } = await setUp(context, shell);

    await expectBothEndings(chaos, ['loss', 30, 'eth0'], {
      options,
      // Seven standard deviations either way.
      measure: async () => expect(Math.abs((await delivered(1000)) - 700)).toBeLessThan(100),
      isAsBefore: async () => {
        await isUntouched();
        expect(await delivered(100)).toBe(100);
      },
    });
  });

  it.for([
    ['blackhole', 'unanswered', 300],
    ['reset', 'ECONNREFUSED', 30_000],
  ])('%s leaves one port %s, here and on other hosts', async ([verb, outcome, ms], context) => {
    const { near, peer, chaos, echo, isUntouched } = await setUp(context, shell);

    await expectBothEndings(chaos, [verb, SERVICE], {
      measure: async () => {
        const results = await Promise.all([
          echo(peer, near.address, SERVICE, 10, ms),
          echo(near, '127.0.0.1', SERVICE, 10, ms),
          echo(near, PEER_V6, SERVICE, 10, ms),
          echo(peer, near.address, TUNNEL),
        ]);
        expect(results).toMatchObject([{ outcome }, { outcome }, { outcome }, COMPLETE]);
      },
      isAsBefore: async () => {
        await isUntouched();
        expect(await echo(peer, near.address, SERVICE)).toMatchObject(COMPLETE);
      },
    });
  });

  it('bandwidth lets no more than that rate through', async (context) => {
    const { near, peer, chaos, echo, isUntouched } = await setUp(context, shell);

    await expectBothEndings(chaos, ['bandwidth', 800, 'eth0'], {
      measure: async () => {
        const { outcome, seconds } = await echo(near, peer.address, SERVICE, 50_000);
        expect(outcome).toBe('complete');
        // Load can only slow it further. The first 4,000 bytes are the bucket.
        expect(46_000 / seconds).toBeLessThan(100_000);
      },
      isAsBefore: async () => {
        await isUntouched();
        expect(await echo(near, peer.address, SERVICE, 4_000_000)).toMatchObject(COMPLETE);
      },
    });
  });
});

it('reset also breaks a connection that is already open', async (context) => {
  const { near, peer, chaos } = await setUp(context);
  const client = start([...peer.wrap, ...TRAFFIC, 'chat', near.address, SERVICE]);
  await until(() => client.stderr);

  await chaos.inject(['reset', 60, SERVICE]);

  expect(JSON.parse((await client.done).stdout)).toMatch(/ECONNRESET|EPIPE/);
});

describe.each(['IPv4', 'IPv6'])('the tunnel over %s', (family) => {
  it.for([
    [['loss', 60, 100, 'eth0']],
    [['blackhole', 60, TUNNEL]],
    [['reset', 60, TUNNEL]],
    [['bandwidth', 60, 8, 'eth0']],
    [['partition', 60, 'both', `10.77.0.2,${PEER_V6}`]],
  ])('is spared by %j', async ([args], context) => {
    const { near, peer, chaos, sh, echo } = await setUp(context);
    const [gateway, other] = family === 'IPv4' ? [peer.address, PEER_V6] : [PEER_V6, peer.address];
    const spelling = family === 'IPv4' ? `::ffff:${gateway}` : `${gateway}%eth0`;
    await chaos.inject(args, { env: { MYRMEX_GATEWAY: `${spelling} ${TUNNEL}` } });
    await sh('ip neighbour flush dev eth0');

    expect(await echo(near, gateway, TUNNEL, 1_000_000)).toMatchObject(COMPLETE);
    expect(await echo(near, other, TUNNEL, 100_000, 200)).not.toMatchObject(COMPLETE);
  });
});

it.for([[['loss', 60, 100, 'eth0']], [['bandwidth', 60, 8, 'eth0']]])(
  'spares the gateways that the agent may move to from %j',
  async ([args], context) => {
    const { near, peer, chaos, echo } = await setUp(context);
    const others = `10.77.0.8 ${TUNNEL} ${PEER_V6} ${TUNNEL}`;
    await chaos.inject(args, { env: { MYRMEX_GATEWAY: `10.77.0.9 ${TUNNEL}`, MYRMEX_OTHER_GATEWAYS: others } });

    expect(await echo(near, PEER_V6, TUNNEL, 1_000_000)).toMatchObject(COMPLETE);
    expect(await echo(near, peer.address, TUNNEL, 100_000, 200)).not.toMatchObject(COMPLETE);
  },
);

describe('latency', () => {
  it('works where the kernel has netem, and elsewhere says so and leaves nothing', async (context) => {
    const { near, peer, chaos, options, echo, isUntouched } = await setUp(context);
    const probe = await run([...near.wrap, findProgram('tc'), 'qdisc', 'add', 'dev', 'eth0', 'root', 'netem']);
    await run([...near.wrap, findProgram('tc'), 'qdisc', 'del', 'dev', 'eth0', 'root']);

    if (probe.code === 0) {
      const measure = async () => expect((await echo(near, peer.address, SERVICE)).seconds).toBeGreaterThan(0.2);
      await expectBothEndings(chaos, ['latency', 200, 'eth0'], { options, measure });
    } else {
      await chaos.refuses(['latency', 60, 200, 'eth0'], 'The kernel needs sch_netem', options);
    }

    await isUntouched();
    expect(chaos.traces()).toEqual([]);
  });

  it('gives tc a netem delay below its own root', async (context) => {
    const { near, peer, chaos, echo, options, isUntouched } = await setUp(context);
    const [log, tc] = [join(chaos.host.root, 'tc.log'), findProgram('tc')];
    chaos.stub(
      'tc',
      `echo "$*" >>'${log}'
      case $* in
        *netem*) ${tc} $1 $2 $3 $4 $5 $6 pfifo ;;
        'qdisc show') ${tc} qdisc show | sed 's/qdisc pfifo /qdisc netem /' ;;
        *) ${tc} "$@" ;;
      esac`,
    );

    await expectBothEndings(chaos, ['latency', 200, 'eth0'], {
      options,
      measure: async () => {
        expect(await echo(near, peer.address, SERVICE, 1000)).toMatchObject(COMPLETE);
        const lines = readFileSync(log, 'utf8').match(/^qdisc add .*/gm);
        const handle = /handle (\w+):/.exec(lines[0])[1];
        expect(lines).toEqual([
          `qdisc add dev eth0 root handle ${handle}: htb default 1`,
          `qdisc add dev eth0 parent ${handle}:1 netem delay 200ms limit 100000`,
        ]);
      },
      isAsBefore: isUntouched,
    });
  });
});

describe('network faults', () => {
  const FAULTS = [
    ['loss', 60, 1, 'eth0'],
    ['bandwidth', 60, 800, 'eth0'],
    ['bandwidth', 60, 800, 'lo'],
    ['reset', 60, SERVICE],
  ];

  it.for([
    [
      ['bandwidth', 60, 800, 'eth0'],
      ['bandwidth', 60, 900, 'eth0'],
    ],
    [
      ['reset', 60, SERVICE],
      ['blackhole', 60, SERVICE],
    ],
    [
      ['loss', 60, 1, 'eth0'],
      ['loss', 60, 2, 'eth0'],
    ],
    [
      ['dns', 60, 'db.test'],
      ['dns', 50, 'DB.test.'],
    ],
  ])('that want the same do not overlap: if %j and %j race, one wins', async (rivals, context) => {
    const { chaos, isUntouched } = await setUp(context);

    const results = await Promise.all(rivals.map((args) => chaos.run(args)));

    expect(results.map(({ code }) => code).sort()).toEqual([0, 3]);
    for (const args of rivals) await chaos.refuses(args, 'would overlap');
    expect(await chaos.active()).toHaveLength(1);
    await chaos.revert();
    await isUntouched();
  });

  it('that want different things are in force together, and each ends with its own lease', async (context) => {
    const { near, peer, chaos, echo, isUntouched } = await setUp(context);
    const lease = (index) => ({ env: { MYRMEX_LEASE_ID: `lease-${index}` } });
    const faults = [['partition', 60, 'both', PEER_V6], ...FAULTS];
    for (const [index, args] of faults.entries()) await chaos.inject(args, lease(index));

    expect(await chaos.active()).toHaveLength(faults.length);
    expect(await echo(near, PEER_V6, TUNNEL, 10, 300)).toMatchObject({ outcome: 'unanswered' });
    await chaos.revert(lease(0));

    expect(await echo(near, PEER_V6, TUNNEL)).toMatchObject(COMPLETE);
    expect(await echo(near, peer.address, SERVICE)).toMatchObject({ outcome: 'ECONNREFUSED' });
    await chaos.revert();
    await isUntouched();
  });

  it('in two namespaces are kept apart in one state directory', async (context) => {
    const { peer, chaos } = await setUp(context);
    const onPeer = { before: peer.wrap };
    await chaos.inject(['reset', 60, SERVICE]);
    await chaos.inject(['blackhole', 60, SERVICE], onPeer);

    await chaos.revert(onPeer);

    expect({ here: await chaos.active(), onPeer: await chaos.active(onPeer) }).toEqual({
      here: [expect.stringMatching(/^reset /)],
      onPeer: [],
    });
  });

  it("neither replace nor remove someone else's qdisc or rules", async (context) => {
    const { chaos, sh, settings } = await setUp(context);
    await chaos.inject(['bandwidth', 60, 800, 'eth0']);
    await sh('tc qdisc replace dev eth0 root handle 1: htb; nft add table inet theirs');
    const theirs = await settings();

    expect(await chaos.active()).toEqual([]);
    await chaos.revert();
    await chaos.refuses(['bandwidth', 60, 800, 'eth0'], 'did not add');
    await chaos.inject(['loss', 60, 1, 'eth0']);
    await chaos.revert();

    expect({ settings: await settings(), traces: chaos.traces() }).toEqual({ settings: theirs, traces: [] });
  });

  it('are not listed once their rules are flushed, and not claimed if the tool did nothing', async (context) => {
    const { chaos, sh } = await setUp(context);
    await chaos.inject(['blackhole', 60, SERVICE]);

    await sh('nft flush table $(nft list tables | cut -d " " -f 2-)');
    expect(await chaos.active()).toEqual([]);
    chaos.stub('nft', `[ "$1" = -f ] || exec ${findProgram('nft')} "$@"`);

    await chaos.refuses(['blackhole', 60, SERVICE], 'did not take effect');
    expect(chaos.traces()).toEqual([]);
  });

  it('made with nftables end on time with every process dead', async (context) => {
    const { near, peer, chaos, echo, isUntouched } = await setUp(context);
    await chaos.inject(['reset', 1, SERVICE]);
    await chaos.inject(['partition', 1, 'both', peer.address]);

    await chaos.killEverything();

    await expect.poll(chaos.active).toEqual([]);
    expect(await echo(peer, near.address, SERVICE)).toMatchObject(COMPLETE);
    await chaos.revert();
    await isUntouched();
  });

  it('are undone when killed at any step of being applied', async (context) => {
    const { chaos, options, isUntouched } = await setUp(context);

    for (let step = plantDeaths(chaos, 'add_queue'); step > 0; step--) {
      await chaos.refuses(['bandwidth', 60, 800, 'eth0'], 'did not take effect', {
        env: { ...options.env, DIE_AT: step },
      });
      await isUntouched();
      expect(chaos.traces()).toEqual([]);
    }
  });

  it.for([
    ['nft', ['reset', 60, SERVICE], 'delete*) exit 0'],
    ['nft', ['reset', 60, SERVICE], '*) exit 1'],
    ['tc', ['bandwidth', 60, 800, 'eth0'], "'qdisc del'*) exit 0"],
  ])('fail loudly to revert while %s is broken, and can be retried: %j %s', async ([tool, args, broken], context) => {
    const { chaos, isUntouched } = await setUp(context);
    await chaos.inject(['mem', 60, 1]);
    await chaos.inject(args);
    chaos.stub(tool, `case $* in ${broken} ;; esac; exec ${findProgram(tool)} "$@"`);

    expect(await chaos.run(['revert'])).toMatchObject({
      code: 1,
      stdout: 'revert: ended mem 1 MB\n',
      stderr: expect.stringContaining(`FAILED to revert "${args[0]}`),
    });
    rmSync(join(chaos.host.root, 'stubs', tool));
    await chaos.revert();

    await isUntouched();
  });

  it('are refused for a missing interface, a bad gateway, and a user without the right', async (context) => {
    const { near, chaos, isUntouched } = await setUp(context);
    needs(context, { programs: ['setpriv'] });
    const before = [...near.wrap, 'setpriv', '--bounding-set', '-net_admin'];

    await chaos.refuses(['loss', 60, 1, 'none0'], 'no interface none0');
    for (const args of FAULTS) await chaos.refuses(args, 'CAP_NET_ADMIN', { before });
    for (const MYRMEX_GATEWAY of ['10.77.0.2', 'gateway 1', '10.77.0.256 1', '10.77.0.2 0', '::1;x 1']) {
      expect(await chaos.run(FAULTS[0], { env: { MYRMEX_GATEWAY } })).toMatchObject({ code: 2 });
      const env = { MYRMEX_GATEWAY: '10.77.0.2 1', MYRMEX_OTHER_GATEWAYS: `10.77.0.3 1 ${MYRMEX_GATEWAY}` };
      expect(await chaos.run(FAULTS[0], { env })).toMatchObject({ code: 2 });
    }

    await isUntouched();
    expect(chaos.traces()).toEqual([]);
  });
});
