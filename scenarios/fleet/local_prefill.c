#include "scenarios/fleet/local_prefill.h"

#include <string.h>

#include "scenarios/parse/quantity.h"
#include "scenarios/parse/words.h"
#include "sim/base/numbers.h"
#include "sim/base/settings.h"

typedef struct {
    const char *name;
    const char *keys[2];
    double values[2];
} LocalPrefillRule;

enum {
    NEVER,
    LLM_D,
    DYNAMO
};

/* llm-d's values are those of its sample configuration, and Dynamo's its defaults. */
static const LocalPrefillRule RULES[] = {
    [NEVER] = {"never", {"", ""}, {0, 0}},
    [LLM_D] = {"llm-d", {"non-cached-tokens", "prompt-tokens"}, {16, 0}},
    [DYNAMO] = {"dynamo", {"uncached-tokens", "uncached-share"}, {2048, 0.7}},
};

static bool read_parameters(Arena *arena, const char *text, LocalPrefillRule *rule,
                            KvsimError *error)
{
    KeyValues settings;
    if (!settings_split(arena, text, &settings, error)) {
        return false;
    }
    for (size_t i = 0; i < settings.count; i++) {
        const char *key = settings.items[i].key;
        const size_t place = key[0] != '\0' ? name_index(rule->keys, 2, key) : 2;
        if (place == 2) {
            return FAIL(error, "llm-d takes non_cached_tokens and prompt_tokens, and dynamo takes "
                               "uncached_tokens and uncached_share");
        }
        const bool is_share = strcmp(rule->keys[place], "uncached-share") == 0;
        double *value = &rule->values[place];
        if (!quantity_parse(is_share ? OPTION_SHARE : OPTION_INTEGER, settings.items[i].value,
                            value, error)) {
            return false;
        }
        if (*value < 0 || *value > (is_share ? 1 : KVSIM_MAX_TOKENS)) {
            return FAIL(error, "%s must be from 0 to %d", key, is_share ? 1 : KVSIM_MAX_TOKENS);
        }
    }
    return true;
}

bool local_prefill_parse(Arena *arena, const char *text, KvsimLocalPrefill *local,
                         KvsimError *error)
{
    size_t kind = 0;
    while (kind < COUNT_OF(RULES) && !names_match(RULES[kind].name, settings_name(arena, text))) {
        kind++;
    }
    if (kind == COUNT_OF(RULES)) {
        return FAIL(error, "the rule is never, llm-d or dynamo");
    }
    LocalPrefillRule rule = RULES[kind];
    if (!read_parameters(arena, text, &rule, error)) {
        return false;
    }
    *local = (KvsimLocalPrefill){0};
    if (kind == LLM_D) { /* whose non_cached_tokens of 0 means that no prefill is remote */
        local->below_uncached_tokens = (int32_t)rule.values[0];
        local->below_prompt_tokens = rule.values[0] > 0 ? (int32_t)rule.values[1] : INT32_MAX;
    } else if (rule.values[0] > 0 && rule.values[1] > 0) {
        local->below_uncached_tokens = (int32_t)rule.values[0];
        local->below_uncached_share = rule.values[1];
    }
    return true;
}
