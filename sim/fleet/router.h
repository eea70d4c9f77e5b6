/* Routers. Each is one file under routers/ that defines a `const Router`, which the build finds. */
#ifndef SIM_FLEET_ROUTER_H
#define SIM_FLEET_ROUTER_H

#include "sim/base/arena.h"
#include "sim/policy.h"

enum {
    MOST_ROUTER_PARAMETERS = 8
};

struct Member;
struct Request;
struct Routing;

typedef struct {
    const char *name;
    const char *summary;
    const KvsimParameter *parameters; /* numbers only; ends with a NULL name; may be NULL */
    bool reads_replicas;              /* so a lag changes its choices */
    bool tracks_prefill;              /* it reads `Load.prefill_tokens` */
    bool follows_identity;            /* it gains only where prompts share prefixes */
    /* Refuses values that make no sense for this fleet; may be NULL. */
    bool (*check)(const double *values, const KvsimFleet *fleet, KvsimError *error);
    /* One of the replicas that serve, of which there is at least one. */
    struct Member *(*choose)(struct Routing *routing, const struct Request *request);
    /* Told when the front door has let the request through to it; may be NULL. */
    void (*sent)(struct Routing *routing, const struct Request *request, struct Member *member);
} Router;

typedef struct {
    const Router *router;
    double values[MOST_ROUTER_PARAMETERS]; /* in the order of its parameters */
} RouterSpec;

/* NULL past the last. */
const Router *router_at(size_t index);

/* Reads the fleet's NAME or NAME:key=value:key=value. */
bool router_parse(Arena *arena, const KvsimFleet *fleet, RouterSpec *spec, KvsimError *error);

#endif
