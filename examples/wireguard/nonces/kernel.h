/* As much of Linux as WireGuard's send.c and receive.c need in order to compile, unmodified, for one thread.
 *
 * A function that is missing here is left undeclared. That is safe: a law whose runs can reach one is not proved.
 */
#ifndef KERNEL_H
#define KERNEL_H

#include <stdlib.h>
#include <string.h>
#include <vestigia_law.h>

typedef uint8_t u8;
typedef uint16_t u16, __be16;
typedef uint32_t u32, __le32;
typedef uint64_t u64, __le64;
typedef int64_t s64;

#define BITS_PER_LONG 64
#define U16_MAX UINT16_MAX
#define U64_MAX UINT64_MAX
#define NSEC_PER_SEC 1000000000L
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define ilog2(n) (63 - __builtin_clzll(n))
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define min_t(type, a, b) min((type)(a), (type)(b))
#define ALIGN(x, a) (((x) + (a) - 1) & ~((a) - 1))
#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define container_of(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))
#define cpu_to_le32(x) (x)
#define __aligned(n) __attribute__((aligned(n)))
#define __must_check
#define __percpu
#define __rcu

/* One thread: locks do nothing, and atomic operations are plain ones. Like the kernel's, they wrap. */
typedef struct { int counter; } atomic_t;
typedef struct { s64 counter; } atomic64_t;
typedef struct { int unused; } spinlock_t, rwlock_t, siphash_key_t;
#define READ_ONCE(x) (x)
#define WRITE_ONCE(x, value) ((x) = (value))
#define rcu_dereference_bh(pointer) (pointer)
#define rcu_read_lock_bh() ((void)0)
#define rcu_read_unlock_bh() ((void)0)
#define spin_lock_bh(lock) ((void)(lock))
#define spin_unlock_bh(lock) ((void)(lock))
#define atomic_set_release(atomic, value) ((atomic)->counter = (value))
#define atomic64_read(atomic) ((atomic)->counter)
#define atomic64_inc_return(atomic) (++(atomic)->counter)

static inline bool test_and_set_bit(unsigned long bit, unsigned long *words)
{
	unsigned long *word = words + bit / BITS_PER_LONG, mask = 1UL << bit % BITS_PER_LONG;
	bool was_set = *word & mask;

	*word |= mask;
	return was_set;
}

/* Packets. A queue knows its length and its two ends, and the law supplies the packet at each position. */
struct sk_buff {
	struct sk_buff *next, *prev;
	char cb[48] __aligned(8);
	struct net_device *dev;
	unsigned char *head, *data;
	unsigned int len, hash, headers;
	u16 protocol, queue_mapping, mac_len, hdr_len;
	u8 ip_summed, csum_level, l4_hash, sw_hash, tstamp_type, nohdr, peeked;
};

struct sk_buff_head {
	struct sk_buff *next, *prev;
	u64 qlen; /* Linux has 32 bits. */
	spinlock_t lock;
};

struct sk_buff *packet_at(u64 position);

#define skb_queue_walk(queue, skb) \
	for (u64 position = 0; position < (queue)->qlen && (skb = packet_at(position), true); position++)
#define skb_list_walk_safe(first, skb, after) for (skb = (first); skb && (after = skb->next, true); skb = after)
#define skb_queue_empty(queue) (!(queue)->qlen)

static inline void __skb_queue_head_init(struct sk_buff_head *queue)
{
	*queue = (struct sk_buff_head){ .qlen = 0 };
}

static inline void skb_queue_splice(const struct sk_buff_head *from, struct sk_buff_head *to)
{
	if (!skb_queue_empty(to))
		abort(); /* Two queues cannot be joined here, so no run may try it. */
	*to = *from;
}

static inline void skb_queue_splice_init(struct sk_buff_head *from, struct sk_buff_head *to)
{
	skb_queue_splice(from, to);
	__skb_queue_head_init(from);
}

/* The clock, the scheduler and the ring of packets to encrypt may answer anything. */
#define ktime_get_coarse_boottime_ns() nondet_u64()
#define queue_work(queue, work) nondet_bool()
#define ptr_ring_produce_bh(ring, skb) nondet_bool()

/* These are taken to touch neither a counter nor a nonce. There is one processor. */
#define nr_cpu_ids 1
#define cpu_online_mask 1
#define cpumask_first(mask) 0
#define cpumask_next(cpu, mask) 1
#define cpumask_test_cpu(cpu, mask) true
#define per_cpu_ptr(pointer, cpu) (pointer)
#define queue_work_on(cpu, queue, work) ((void)(cpu))
#define kref_get(kref) ((void)(kref))
#define kfree_skb_list(skb) ((void)(skb))
#define skb_orphan(skb) ((void)(skb))
#define ip_tunnel_ecn_encap(tos, header, skb) 0
#define net_dbg_ratelimited(...) ((void)0)
#define DEV_STATS_ADD(...) ((void)0)
#define DEV_STATS_INC(...) ((void)0)

/* Only their names matter. */
enum { EINVAL = 22, EBUSY = 16, ENOSPC = 28, EPIPE = 32, HZ = 100, GFP_ATOMIC = 0, MAX_SKB_FRAGS = 17, NET_SKB_PAD = 64 };
enum { CHECKSUM_UNNECESSARY = 1, CHECKSUM_PARTIAL = 3, ETH_P_IP = 0x0800, ETH_P_IPV6 = 0x86dd };
enum { CURVE25519_KEY_SIZE = 32, CHACHA20POLY1305_KEY_SIZE = 32, BLAKE2S_HASH_SIZE = 32 };
enum { CHACHA20POLY1305_AUTHTAG_SIZE = 16, XCHACHA20POLY1305_NONCE_SIZE = 24 };
#define DECLARE_HASHTABLE(name, bits) void *name
#define OPAQUE(name) struct name { int unused; }
OPAQUE(dst_cache); OPAQUE(hlist_node); OPAQUE(in6_addr); OPAQUE(in_addr); OPAQUE(kref); OPAQUE(list_head);
OPAQUE(mutex); OPAQUE(napi_struct); OPAQUE(rcu_head); OPAQUE(rw_semaphore); OPAQUE(scatterlist); OPAQUE(sock);
OPAQUE(sockaddr); OPAQUE(sockaddr_in); OPAQUE(sockaddr_in6); OPAQUE(timer_list); OPAQUE(timespec64);
OPAQUE(work_struct); OPAQUE(workqueue_struct);
typedef void (*work_func_t)(struct work_struct *);
struct net_device { unsigned int mtu; };
struct ptr_ring { spinlock_t producer_lock; };
struct iphdr { u8 version, tos; __be16 tot_len; };
struct ipv6hdr { __be16 payload_len; };
struct udphdr { __be16 len; };
struct iphdr *ip_hdr(const struct sk_buff *skb);
struct ipv6hdr *ipv6_hdr(const struct sk_buff *skb);

#endif
