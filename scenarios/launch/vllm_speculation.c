/* vLLM's --speculative-config, and the older flags for it. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "scenarios/launch/vllm_features.h"
#include "scenarios/parse/words.h"
#include "sim/base/text.h"

enum {
    MAX_DRAFTS = 64,
    RATE_BITS = 30
};

static const char *take_either(Paste *paste, const char *flag, const char *other)
{
    const char *value = paste_take(paste, flag);
    const char *other_value = paste_take(paste, other);
    return value != NULL ? value : other_value;
}

/* vLLM tells the method from the drafter's name where none is given. */
static const char *method_of_drafter(Arena *arena, const char *model)
{
    char *name = text_copy(arena, model, strlen(model));
    for (char *at = name; *at != '\0'; at++) {
        *at = (char)tolower((unsigned char)*at);
    }
    if (words_include("ngram [ngram]", ' ', name)) {
        return "ngram";
    }
    const bool is_head = strstr(name, "eagle") != NULL || strstr(name, "speculator") != NULL ||
                         strstr(name, "dflash") != NULL || strstr(name, "-assistant") != NULL;
    return is_head ? "eagle" : "draft_model";
}

/* Any other drafter is a head on the target model, which is what kvsim assumes. */
static bool set_drafter(Paste *paste, const char *method, const char *model, KvsimError *error)
{
    if (text_starts_with(method, "ngram") || strcmp(method, "suffix") == 0) {
        return paste_set(paste, "speculative-config", "num-lookahead-slots", "0", error);
    }
    if (strcmp(method, "draft_model") == 0) {
        return paste_set(paste, "speculative-config", "draft-model", model, error);
    }
    if (model != NULL && strstr(method, "mtp") == NULL) {
        notes_add(paste->notes, "The drafter is taken to be one layer and the output head, as in "
                                "EAGLE; --draft-model or --draft-token-time can say otherwise.");
    }
    return true;
}

/* Benchmarks fix the mean tokens of a step, which is 1 + rate + ... + rate^drafts. */
static bool translate_acceptance(Paste *paste, const char *drafts_text, KvsimError *error)
{
    static const char flag[] = "speculative-config.synthetic-acceptance-length";
    const long drafts = drafts_text != NULL ? strtol(drafts_text, NULL, 10) : 0;
    double length = 0;
    if (drafts < 1 || drafts > MAX_DRAFTS || paste_peek(paste, flag) == NULL) {
        return true;
    }
    if (!paste_take_number(paste, flag, &length, error)) {
        return false;
    }
    if (length < 1 || length > (double)drafts + 1) {
        return FAIL(error, "synthetic_acceptance_length must be from 1 to the drafts plus 1");
    }
    double rate = 0;
    for (int bit = 1; bit <= RATE_BITS; bit++) {
        const double tried = rate + ldexp(1, -bit);
        double mean_length = 1;
        for (long i = 0; i < drafts; i++) {
            mean_length = 1 + tried * mean_length;
        }
        rate = mean_length <= length ? tried : rate;
    }
    return paste_set(paste, "speculative-config", "acceptance-rate",
                     text_format(paste->arena, "%.6f", rate), error);
}

bool vllm_translate_speculation(Paste *paste, KvsimError *error)
{
    static const char *const not_of_scheduling[] = {"prompt-lookup-max",
                                                    "prompt-lookup-min",
                                                    "draft-sample-method",
                                                    "moe-backend",
                                                    "attention-backend",
                                                    "enforce-eager",
                                                    "revision",
                                                    "max-model-len",
                                                    "draft-tensor-parallel-size",
                                                    "rejection-sample-method"};
    if (paste_peek(paste, "speculative-config") != NULL) {
        return FAIL(error, "--speculative-config must be a JSON object");
    }
    for (size_t i = 0; i < COUNT_OF(not_of_scheduling); i++) {
        paste_take(paste, text_format(paste->arena, "speculative-config.%s", not_of_scheduling[i]));
    }
    const char *method = take_either(paste, "speculative-config.method", "spec-method");
    const char *model = take_either(paste, "speculative-config.model", "spec-model");
    const char *drafts =
        take_either(paste, "speculative-config.num-speculative-tokens", "spec-tokens");
    model = model != NULL ? model : paste_take(paste, "speculative-model");
    drafts = drafts != NULL ? drafts : paste_take(paste, "num-speculative-tokens");
    if (method == NULL && model != NULL) {
        method = method_of_drafter(paste->arena, model);
    }
    if (method != NULL && drafts == NULL && strstr(method, "mtp") != NULL) {
        drafts = "auto";
    } else if (method != NULL && drafts == NULL &&
               !scenario_given(paste->scenario, "num-speculative-tokens")) {
        notes_warn(paste->notes, "--speculative-config names no num_speculative_tokens, so it has "
                                 "no effect unless --num-speculative-tokens is given.");
    }
    return paste_set(paste, "speculative-config", "num-speculative-tokens", drafts, error) &&
           translate_acceptance(paste, drafts, error) &&
           (method == NULL || set_drafter(paste, method, model, error));
}
