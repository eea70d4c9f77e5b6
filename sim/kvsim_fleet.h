/* What stands in front of the replicas, and how their number changes. Part of kvsim.h.
 * Every feature is off while its fields are zero. Times are on the requests' clock. */
#ifndef KVSIM_FLEET_H
#define KVSIM_FLEET_H

#include <stdbool.h>
#include <stdint.h>

/* Marks on each replica's free blocks, among which idle cached blocks count. */
typedef struct {
    int64_t low_blocks;       /* under it, the replica's requests may not grow in number */
    int64_t emergency_blocks; /* under it, the replica takes none */
    int64_t recovery_blocks;  /* at it, the replica takes all again */
    int64_t reaction_ns;      /* from seeing a mark crossed to acting on it */
} KvsimWatermarks;

typedef struct {
    int64_t max_concurrency;     /* in flight over the whole fleet */
    int64_t max_queued_requests; /* waiting on one replica */
    /* A token bucket, which starts full. A request costs 1, or its prompt's tokens. */
    double bucket_per_s, bucket_size;
    bool bucket_counts_tokens;
    double priority_reserve; /* share of each of those limits denied to the least urgent class */
    KvsimWatermarks watermarks;
} KvsimFrontDoor;

typedef struct {
    int32_t retries;     /* after a refusal or a timeout, before giving up */
    int64_t back_off_ns; /* where a refusal names none; it doubles with each retry */
    double jitter;       /* lengthens each back-off by a random share, up to this */
    int64_t timeout_ns;  /* of one attempt, which is then cancelled */
} KvsimClients;

typedef enum {
    KVSIM_SCALE_ON_WAITING,
    KVSIM_SCALE_ON_RUNNING,
    KVSIM_SCALE_ON_IN_FLIGHT,
    KVSIM_SCALE_ON_KV_USAGE, /* from 0 to 1 */
    KVSIM_SCALE_METRIC_COUNT
} KvsimScaleMetric;

/* Kubernetes' horizontal pod autoscaler. It is on if any metric has a target. */
typedef struct {
    double targets[KVSIM_SCALE_METRIC_COUNT]; /* for the mean over the replicas */
    int32_t min_replicas, max_replicas;
    double tolerance;
    int64_t interval_ns, scale_down_window_ns;
    int64_t startup_ns; /* a new replica is paid for this long before it serves */
} KvsimAutoscaler;

typedef enum {
    KVSIM_REPLICA_JOINS,  /* at once, with a cold cache, under the lowest free number */
    KVSIM_REPLICA_DRAINS, /* it takes no more requests, and leaves when it has none */
    KVSIM_REPLICA_FAILS   /* its requests are routed again, and start afresh */
} KvsimReplicaAction;

typedef struct {
    int64_t time_ns;
    KvsimReplicaAction action;
    int32_t replica; /* to drain or fail; negative is the highest that serves */
} KvsimReplicaEvent;

typedef struct {
    int32_t replicas;      /* at the start */
    const char *router;    /* NAME or NAME:key=value:...; NULL is the engine's own way */
    int64_t router_lag_ns; /* the router's view of the replicas is renewed this often */
    KvsimFrontDoor door;
    KvsimClients clients;
    KvsimAutoscaler autoscaler;
    const KvsimReplicaEvent *events; /* in any order */
    int32_t event_count;
} KvsimFleet;

typedef enum {
    KVSIM_REFUSED_CONCURRENCY,
    KVSIM_REFUSED_QUEUE,
    KVSIM_REFUSED_RATE,
    KVSIM_REFUSED_LOW_WATER,
    KVSIM_REFUSED_EMERGENCY,
    KVSIM_REFUSED_POLICY,
    KVSIM_REFUSAL_COUNT
} KvsimRefusal;

/* Since the warm-up ended, but for `missed_events`. */
typedef struct {
    int64_t refusals[KVSIM_REFUSAL_COUNT]; /* attempts, retried or not */
    int64_t rerouted;                      /* requests on replicas that failed */
    double low_water_s, emergency_s;       /* in each state, summed over the replicas */
    int64_t started, drained, failed;      /* replicas */
    int64_t sessionless;                   /* attempts that a sticky router had no session for */
    int32_t peak_replicas;                 /* paid for at once */
    int32_t missed_events; /* that came after the last request, or found no such replica */
} KvsimFleetResult;

#endif
