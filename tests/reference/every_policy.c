#include "tests/reference/every_policy.h"

#include "sim/base/random.h"
#include "sim/base/text.h"
#include "sim/policies/spec.h"
#include "tests/reference/random_trial.h"
#include "tests/reference/restless.h"

enum {
    MIXTURES = 12
};

static Registry built_in(Arena *arena)
{
    Registry registry;
    KvsimError error;
    assert_ok(registry_load(arena, NULL, 0, &registry, &error), &error);
    return registry;
}

static void add_choices(Arena *arena, PolicyTexts *names, const char *policy,
                        const KvsimPart *component)
{
    for (const KvsimParameter *each = component->parameters; each != NULL && each->name != NULL;
         each++) {
        size_t count = 0;
        char **choices =
            each->choices != NULL ? text_split(arena, each->choices, '|', &count) : NULL;
        for (size_t i = 0; i < count; i++) {
            if (i != (size_t)each->fallback) {
                VECTOR_PUSH(arena, names,
                            text_format(arena, "%s:%s=%s", policy, each->name, choices[i]));
            }
        }
    }
}

static const char *mixture(Arena *arena, const Registry *registry, gsl_rng *random)
{
    Text text = {.arena = arena};
    text_add(&text, "lru");
    for (KvsimDecision decision = 0; decision < KVSIM_COMMON; decision++) {
        const char *chosen = NULL;
        unsigned long seen = 0;
        for (const KvsimPart **component = registry->components; *component != NULL; component++) {
            if ((*component)->decision == decision && gsl_rng_uniform_int(random, ++seen) == 0) {
                chosen = (*component)->name;
            }
        }
        text_add(&text, ":%s=%s", decision_name(decision), chosen);
    }
    return text_string(&text);
}

PolicyTexts every_policy(Arena *arena)
{
    const Registry registry = built_in(arena);
    PolicyTexts names = {0};
    for (const KvsimPolicy **policy = registry.policies; *policy != NULL; policy++) {
        VECTOR_PUSH(arena, &names, (*policy)->name);
    }
    for (const KvsimPart **component = registry.components; *component != NULL; component++) {
        if ((*component)->decision != KVSIM_COMMON) {
            const char *name = text_format(
                arena, "lru:%s=%s", decision_name((*component)->decision), (*component)->name);
            VECTOR_PUSH(arena, &names, name);
            add_choices(arena, &names, name, *component);
        }
    }
    gsl_rng *random = random_stream(arena, 0, "policy mixtures", 0);
    for (int i = 0; i < MIXTURES; i++) {
        VECTOR_PUSH(arena, &names, mixture(arena, &registry, random));
    }
    return names;
}

PolicyTexts every_live_policy(Arena *arena)
{
    const Registry registry = built_in(arena);
    const PolicyTexts all = every_policy(arena);
    PolicyTexts live = {0};
    for (size_t i = 0; i < all.count; i++) {
        PolicySpec spec;
        KvsimError error;
        assert_ok(policy_spec_parse(arena, &registry, all.items[i], false, &spec, &error), &error);
        if (!spec.sees_future) {
            VECTOR_PUSH(arena, &live, all.items[i]);
        }
    }
    return live;
}

void every_policy_in_turn(Arena *arena, Trial *trial, void *policy_names)
{
    const PolicyTexts *names = policy_names;
    trial->config.policy = names->items[trial->config.seed % names->count];
    random_trial_add_anything(arena, trial);
}

void every_whim(Arena *arena, Trial *trial, void *unused)
{
    (void)unused;
    trial->config.policy = "restless";
    trial->config.plugins = RESTLESS_PLUGINS;
    trial->config.plugin_count = 1;
    random_trial_add_anything(arena, trial);
}
