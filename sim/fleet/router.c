#include "sim/fleet/router.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

#define ENTRY(name) extern const Router name;
#include "registry/Router.inc"
#undef ENTRY

#define ENTRY(name) &(name),
static const Router *const ROUTERS[] = {
#include "registry/Router.inc"
};
#undef ENTRY

const Router *router_at(size_t index)
{
    return index < COUNT_OF(ROUTERS) ? ROUTERS[index] : NULL;
}

static bool find_router(const char *name, RouterSpec *spec, KvsimError *error)
{
    Nearest nearest = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(ROUTERS); i++) {
        if (strcmp(ROUTERS[i]->name, name) == 0) {
            *spec = (RouterSpec){.router = ROUTERS[i]};
            return true;
        }
        nearest_offer(&nearest, ROUTERS[i]->name);
    }
    if (nearest.name != NULL) {
        return FAIL(error, "unknown router \"%.80s\"; did you mean \"%s\"?", name, nearest.name);
    }
    return FAIL(error, "unknown router \"%.80s\"; `kvsim list routers` shows them all", name);
}

static size_t parameter_count(const Router *router)
{
    size_t count = 0;
    while (router->parameters != NULL && router->parameters[count].name != NULL) {
        count++;
    }
    return count;
}

static bool read_value(const KvsimParameter *parameter, const char *text, double *value,
                       KvsimError *error)
{
    char *rest = NULL;
    *value = strtod(text, &rest);
    const bool percent = parameter->most == 1 && strcmp(rest, "%") == 0;
    *value /= percent ? 100 : 1;
    const bool in_range = *value >= parameter->least && *value <= parameter->most;
    return (rest != text && (percent || *rest == '\0') && in_range &&
            (!parameter->whole || *value == floor(*value))) ||
           FAIL(error, "%s must be a %snumber from %.15g to %.15g", parameter->name,
                parameter->whole ? "whole " : "", parameter->least, parameter->most);
}

static bool apply_setting(Arena *arena, char *setting, RouterSpec *spec, bool *is_set,
                          KvsimError *error)
{
    const Router *router = spec->router;
    char *equals = strchr(setting, '=');
    if (equals == NULL) {
        return FAIL(error, "write each setting as :key=value");
    }
    *equals = '\0';
    Text known = {.arena = arena};
    for (size_t i = 0; i < parameter_count(router); i++) {
        if (strcmp(router->parameters[i].name, setting) == 0) {
            const bool again = is_set[i];
            is_set[i] = true;
            return again ? FAIL(error, "%s is set twice", setting)
                         : read_value(&router->parameters[i], equals + 1, &spec->values[i], error);
        }
        text_add(&known, "%s%s", i > 0 ? ", " : "", router->parameters[i].name);
    }
    return FAIL(error, "unknown parameter \"%.80s\"; it takes %s", setting,
                known.length > 0 ? text_string(&known) : "none");
}

bool router_parse(Arena *arena, const KvsimFleet *fleet, RouterSpec *spec, KvsimError *error)
{
    const char *text = fleet->router != NULL ? fleet->router : "round-robin";
    size_t count = 0;
    char **pieces = text_split(arena, text, ':', &count);
    if (!find_router(pieces[0], spec, error)) {
        return false;
    }
    for (size_t i = 0; i < parameter_count(spec->router); i++) {
        spec->values[i] = spec->router->parameters[i].fallback;
    }
    bool is_set[MOST_ROUTER_PARAMETERS] = {0};
    for (size_t i = 1; i < count; i++) {
        if (!apply_setting(arena, pieces[i], spec, is_set, error)) {
            error_prefix(error, "router %s", spec->router->name);
            return false;
        }
    }
    return spec->router->check == NULL || spec->router->check(spec->values, fleet, error);
}
