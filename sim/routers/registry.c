#include "sim/routers/registry.h"

#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/settings.h"
#include "sim/base/text.h"

#define ENTRY(name) extern const KvsimRouter name;
#include "registry/KvsimRouter.inc"
#undef ENTRY

#define ENTRY(name) &(name),
static const KvsimRouter *const BUILT_IN_ROUTERS[] = {
#include "registry/KvsimRouter.inc"
};
#undef ENTRY

static const KvsimRouter *router_named(const RouterRegistry *registry, const char *name)
{
    for (size_t i = 0; i < registry->count; i++) {
        if (strcmp(registry->items[i].name, name) == 0) {
            return &registry->items[i];
        }
    }
    return NULL;
}

static bool check_router(const RouterRegistry *registry, const KvsimRouter *router,
                         KvsimError *error)
{
    if (!settings_name_is_valid(router->name)) {
        return FAIL(error, "each router of a plugin needs a name without ',', ':' or '='");
    }
    if (router->choose == NULL) {
        return FAIL(error, "the plugin's router \"%s\" has no choose()", router->name);
    }
    return router_named(registry, router->name) == NULL ||
           FAIL(error, "there is already a router \"%s\": rename the plugin's", router->name);
}

static bool add_plugin(Arena *arena, const KvsimRouterPlugin *plugin, RouterRegistry *registry,
                       KvsimError *error)
{
    if (plugin->abi < 1 || plugin->abi > KVSIM_ROUTER_ABI) {
        return FAIL(error,
                    "the plugin has router ABI version %d and this kvsim has %d: build it again "
                    "against this kvsim's router.h",
                    plugin->abi, KVSIM_ROUTER_ABI);
    }
    for (const KvsimRouter *const *theirs = plugin->routers; theirs && *theirs; theirs++) {
        KvsimRouter router = {0}; /* fields that the plugin predates stay zero */
        memcpy(&router, *theirs, MIN(plugin->router_bytes, sizeof router));
        if (!check_router(registry, &router, error)) {
            return false;
        }
        VECTOR_PUSH(arena, registry, router);
    }
    return true;
}

bool routers_load(Arena *arena, const KvsimRouterPlugin *const *plugins, int32_t plugin_count,
                  RouterRegistry *registry, KvsimError *error)
{
    *registry = (RouterRegistry){0};
    for (size_t i = 0; i < COUNT_OF(BUILT_IN_ROUTERS); i++) {
        VECTOR_PUSH(arena, registry, *BUILT_IN_ROUTERS[i]);
    }
    for (int32_t i = 0; i < plugin_count; i++) {
        if (!add_plugin(arena, plugins[i], registry, error)) {
            return false;
        }
    }
    return true;
}

const char *router_default(const KvsimConfig *config)
{
    if (config->data_parallel_size <= 1 || config->scheduler != KVSIM_SCHEDULER_VLLM) {
        return "round-robin";
    }
    return config->vllm_0_19 ? "data-parallel:version=0.19" : "data-parallel";
}

static bool fail_unknown_router(const RouterRegistry *registry, const char *name, KvsimError *error)
{
    Nearest nearest = {.typed = name};
    for (size_t i = 0; i < registry->count; i++) {
        nearest_offer(&nearest, registry->items[i].name);
    }
    if (nearest.name != NULL) {
        return FAIL(error, "unknown router \"%.80s\"; did you mean \"%s\"?", name, nearest.name);
    }
    return FAIL(error, "unknown router \"%.80s\"; `kvsim list routers` shows them all", name);
}

static bool set_parameter(Arena *arena, const KvsimParameter *parameters, KeyValue setting,
                          double *values, KvsimError *error)
{
    Text known = {.arena = arena};
    for (size_t i = 0; parameters != NULL && parameters[i].name != NULL; i++) {
        if (strcmp(parameters[i].name, setting.key) == 0) {
            return parameter_read(arena, &parameters[i], setting.value, &values[i], error);
        }
        text_add(&known, "%s%s", i > 0 ? ", " : "", parameters[i].name);
    }
    return FAIL(error, "unknown parameter \"%.80s\"; it takes %s", setting.key,
                known.length > 0 ? text_string(&known) : "none");
}

bool router_parse(Arena *arena, const RouterRegistry *registry, const char *text,
                  int32_t max_members, RouterSpec *spec, KvsimError *error)
{
    const char *name = settings_name(arena, text);
    const KvsimRouter *router = router_named(registry, name);
    if (router == NULL) {
        return fail_unknown_router(registry, name, error);
    }
    double *values = parameter_defaults(arena, router->parameters);
    *spec = (RouterSpec){router, values};
    KeyValues settings;
    bool ok = settings_split(arena, text, &settings, error);
    for (size_t i = 0; ok && i < settings.count; i++) {
        ok = set_parameter(arena, router->parameters, settings.items[i], values, error);
    }
    if (!ok || (router->check != NULL && !router->check(values, max_members, error))) {
        error_prefix(error, "router %s", router->name);
        return false;
    }
    return true;
}
