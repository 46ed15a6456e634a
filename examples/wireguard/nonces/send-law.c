/* Law: over any number of calls of wg_packet_send_staged_packets, with any number of packets each, the nonces that one
 * key hands to encryption rise strictly, so none is issued twice, and none is 2^64 - 8130 or more.
 *
 * The law follows two packets of each batch. Their positions are arbitrary, so what holds for them holds for all.
 */
#include "kernel.h"

#include <send.c>

#define FIRST_REFUSED 0xffffffffffffe03eu

static struct noise_keypair keypair;
static u64 least_unused;

static struct sk_buff earlier, later, other; /* `other` stands for each packet that is not followed, in its turn. */
static u64 length, earlier_position, later_position; /* The later one may lie beyond the end. */

/* A packet may have been put back by an earlier call, and so may hold any nonce. */
static struct sk_buff *stale(struct sk_buff *skb)
{
	PACKET_CB(skb)->nonce = nondet_u64();
	PACKET_CB(skb)->keypair = NULL;
	return skb;
}

struct sk_buff *packet_at(u64 position)
{
	return position == earlier_position ? &earlier : position == later_position ? &later : stale(&other);
}

static void issue(struct sk_buff *skb)
{
	u64 nonce = PACKET_CB(skb)->nonce;

	vestigia_assert(nonce >= least_unused);
	vestigia_assert(nonce < FIRST_REFUSED);
	least_unused = nonce + 1;
}

/* Every batch passes here on its way to encryption. */
bool wg_prev_queue_enqueue(struct prev_queue *queue, struct sk_buff *first)
{
	vestigia_assert(PACKET_CB(first)->keypair == &keypair);
	issue(&earlier);
	if (later_position < length)
		issue(&later);
	return nondet_bool();
}

/* Reference counts are not followed, so taking a reference may fail at any time. */
struct noise_keypair *wg_noise_keypair_get(struct noise_keypair *wanted) { return nondet_bool() ? wanted : NULL; }
void wg_noise_keypair_put(struct noise_keypair *unwanted, bool now) {}
void wg_peer_put(struct wg_peer *peer) {}

static void stage(struct sk_buff_head *queue)
{
	length = nondet_u64();
	earlier_position = length ? nondet_u64() : 0;
	later_position = nondet_u64();
	vestigia_assume(earlier_position < later_position && (earlier_position < length || !length));
	stale(&earlier);
	stale(&later);
	stale(&other);
	*queue = (struct sk_buff_head){ .next = packet_at(0), .prev = packet_at(length - 1), .qlen = length };
}

int main(void)
{
	static struct multicore_worker worker;
	static struct wg_device device = { .encrypt_queue.worker = &worker };
	static struct wg_peer peer = { .device = &device, .keypairs.current_keypair = &keypair };

	/* A new key starts at 0. Any later start is covered too, which gives a broken send.c a short failing run. */
	least_unused = nondet_u64();
	vestigia_assume(least_unused <= FIRST_REFUSED);
	keypair.sending_counter.counter = least_unused;
	keypair.sending.is_valid = true;
	keypair.sending.birthdate = nondet_u64();
	keypair.entry.peer = &peer;

	while (nondet_bool()) {
		peer.is_dead = nondet_bool();
		if (nondet_bool())
			keypair.sending.is_valid = false;
		stage(&peer.staged_packet_queue);
		wg_packet_send_staged_packets(&peer);
	}
	return 0;
}
