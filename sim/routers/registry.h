/* The routers that exist, built in or from plugins, and what NAME:key=value:... means. A built-in
 * router is one file in this folder that defines a `const KvsimRouter`, which the build finds. */
#ifndef SIM_ROUTERS_REGISTRY_H
#define SIM_ROUTERS_REGISTRY_H

#include "sim/base/vector.h"
#include "sim/router.h"

/* Built-in routers come first. */
typedef VECTOR(KvsimRouter) RouterRegistry;

typedef struct {
    const KvsimRouter *router;
    const double *values; /* one for each of its parameters */
} RouterSpec;

/* Refuses a plugin of a later ABI, an incomplete router, or a name that is taken. */
bool routers_load(Arena *arena, const KvsimRouterPlugin *const *plugins, int32_t plugin_count,
                  RouterRegistry *registry, KvsimError *error);

/* What stands in front of a deployment that names no router: the engine's own balancer. */
const char *router_default(const KvsimConfig *config);

/* Reads the router of a group that can have `max_members`. */
bool router_parse(Arena *arena, const RouterRegistry *registry, const char *text,
                  int32_t max_members, RouterSpec *spec, KvsimError *error);

#endif
