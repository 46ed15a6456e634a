/* Law: over any number of calls of wg_packet_send_staged_packets, the nonces that one key hands to encryption rise
 * strictly, so none is issued twice, and none is 2^64 - 8130 or more.
 */
#include "kernel.h"

#include <send.c>

#ifndef BATCH
#define BATCH 16 /* Packets staged for one call, at most. */
#endif
#define FIRST_REFUSED 0xffffffffffffe03eu

static struct noise_keypair keypair;
static u64 least_unused;

/* Every batch passes here on its way to encryption. */
bool wg_prev_queue_enqueue(struct prev_queue *queue, struct sk_buff *first)
{
	vestigia_assert(PACKET_CB(first)->keypair == &keypair);
	for (struct sk_buff *skb = first; skb; skb = skb->next) {
		u64 nonce = PACKET_CB(skb)->nonce;

		vestigia_assert(nonce >= least_unused);
		vestigia_assert(nonce < FIRST_REFUSED);
		least_unused = nonce + 1;
	}
	return nondet_bool();
}

/* Reference counts are not followed, so taking a reference may fail at any time. */
struct noise_keypair *wg_noise_keypair_get(struct noise_keypair *wanted) { return nondet_bool() ? wanted : NULL; }
void wg_noise_keypair_put(struct noise_keypair *unwanted, bool now) {}
void wg_peer_put(struct wg_peer *peer) {}

static void send_batch(struct wg_peer *peer, int size)
{
	struct sk_buff packets[BATCH];

	__skb_queue_head_init(&peer->staged_packet_queue);
	for (int i = 0; i < size; i++) {
		PACKET_CB(&packets[i])->nonce = nondet_u64(); /* It may have been put back by an earlier call. */
		skb_queue_tail(&peer->staged_packet_queue, &packets[i]);
	}
	wg_packet_send_staged_packets(peer);
	__skb_queue_head_init(&peer->staged_packet_queue);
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
		u8 staged = nondet_u8();

		peer.is_dead = nondet_bool();
		if (nondet_bool())
			keypair.sending.is_valid = false;
		for (int size = 0; size <= BATCH; size++)
			if (size == staged)
				send_batch(&peer, size);
	}
	return 0;
}
