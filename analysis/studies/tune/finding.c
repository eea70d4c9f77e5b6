/* The tune study's sentences. Declared in decision.h. */
#include "analysis/common/caveats.h"
#include "analysis/common/units.h"
#include "analysis/studies/tune/decision.h"
#include "sim/base/text.h"

typedef struct {
    Text text;
    Arena *arena;
    const Space *space;
    const GivenFleet *given;
    const Decision *decision;
} TuneSentences;

/* "8 GPUs ($20 an hour)". */
static const char *price_phrase(const TuneSentences *words, double gpus, double cost)
{
    const char *counted = show_counted(words->arena, gpus, "GPU");
    return words->space->is_priced ? text_format(words->arena, "%s (%s an hour)", counted,
                                                 show_money(words->arena, cost))
                                   : counted;
}

static const char *price_of(const TuneSentences *words, const Evaluation *evaluation)
{
    return price_phrase(words, evaluation_gpus(evaluation), evaluation_cost(evaluation));
}

static void say_action(TuneSentences *words, const Plan *plan)
{
    Arena *arena = words->arena;
    const Decision *decision = words->decision;
    const Evaluation *best = decision->best;
    const char *changes = design_description(arena, words->space, &best->blueprint->design);
    text_add(&words->text, "Run %s (%s)", fleet_size_phrase(arena, best->size),
             fleet_gpus_phrase(arena, plan, best->size));
    if (words->space->is_priced) {
        text_add(&words->text, ", for %s an hour", show_money(arena, evaluation_cost(best)));
    }
    text_add(&words->text, ". %s %s.", decision->changes.count > 0 ? "Switch to" : "Keep", changes);
}

static void say_saving(TuneSentences *words)
{
    Arena *arena = words->arena;
    const GivenFleet *given = words->given;
    const Evaluation *best = words->decision->best;
    const Evaluation *resized = words->decision->resized;
    if (given->failure != NULL) {
        text_add(&words->text, " Today's deployment cannot run, so there is no saving to tell.");
        return;
    }
    const char *was = price_phrase(words, given->gpus, given->cost);
    if (cost_is_lower(evaluation_cost(best), given->cost)) {
        const double saved = given->cost - evaluation_cost(best);
        text_add(&words->text, " That saves %s, or %.0f%%, against today's %s",
                 words->space->is_priced
                     ? text_format(arena, "%s an hour", show_money(arena, saved))
                     : show_counted(arena, saved, "GPU"),
                 100 * saved / given->cost, was);
        text_add(&words->text, "%s.", probe_meets_slo(&given->probe) ? "" : ", which miss the SLO");
    } else if (!probe_meets_slo(&given->probe)) {
        text_add(&words->text, " Today's deployment has %s, and misses the SLO: %s.", was,
                 given->probe.verdict.reason);
    } else {
        text_add(&words->text,
                 " Today's deployment meets the SLO with %s, and nothing that was "
                 "tried costs less.",
                 was);
    }
    if (resized != NULL && resized != best && evaluation_gpus(resized) != given->gpus) {
        text_add(&words->text, " Today's settings would need %s.", price_of(words, resized));
    }
}

static void say_range(TuneSentences *words)
{
    const Evaluation *best = words->decision->best;
    const Evaluation *slower = words->decision->at_speed[STEPS_SLOWER];
    const double percent = 100 * best->blueprint->step_error;
    if (percent == 0) {
        return;
    }
    text_add(&words->text,
             " If the servers are %.0f%% slower than modelled, which is the known error, ",
             percent);
    if (slower == NULL) {
        text_add(&words->text, "no number of these replicas meets the SLO.");
    } else if (cost_is_lower(evaluation_cost(best), evaluation_cost(slower))) {
        text_add(&words->text, "it takes %s.", price_of(words, slower));
    } else {
        text_add(&words->text, "it still meets the SLO.");
    }
}

static void say_nearest(TuneSentences *words, const Plan *plan)
{
    Arena *arena = words->arena;
    const Evaluation *nearest = words->decision->best;
    text_add(
        &words->text,
        "No deployment that was tried meets the SLO. The nearest is %s (%s) with %s, but there "
        "%s.",
        fleet_size_phrase(arena, nearest->size), fleet_gpus_phrase(arena, plan, nearest->size),
        design_description(arena, words->space, &nearest->blueprint->design),
        nearest->probe.verdict.reason);
    if ((nearest->probe.verdict.misses & MISSED_BY_REJECTING) != 0 &&
        nearest->probe.result != NULL && nearest->probe.result->ends[KVSIM_EXCEEDS_MODEL_LEN] > 0) {
        text_add(&words->text,
                 " Some prompts are longer than the engine takes, which more GPUs do not cure: "
                 "raise --max-model-len, or accept the loss with --max-rejected.");
    }
}

const char *decision_finding(Arena *arena, const Tuner *tuner, const GivenFleet *given,
                             const Decision *decision, const Plan *best_plan)
{
    TuneSentences words = {{.arena = arena}, arena, tuner->space, given, decision};
    if (!evaluation_passes(decision->best)) {
        say_nearest(&words, best_plan);
        return text_string(&words.text);
    }
    say_action(&words, best_plan);
    say_saving(&words);
    say_range(&words);
    if (replay_is_too_short(best_plan, decision->best->probe.result)) {
        text_add(&words.text, " " TOO_SHORT_SENTENCE);
    }
    return text_string(&words.text);
}
