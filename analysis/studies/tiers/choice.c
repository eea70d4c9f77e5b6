#include "analysis/studies/tiers/choice.h"

#include <math.h>

#include "analysis/common/active_time.h"
#include "scenarios/parse/words.h"
#include "sim/base/text.h"

static const double USUAL_SHARE_OF_BEST = 0.9;
/* Per-replica tiers that reach less than this share of the ceiling may be losing hits to routing.
 */
static const double SCATTERED_SHARE = 0.75;
/* Without a price, a stack must pay at this many dollars a GPU-hour, which is more than any costs.
 */
static const double MAX_GPU_PRICE = 20;
/* About how much of the study is done after the survey, and after the search. */
static const double SURVEY_DONE = 0.45, SEARCH_DONE = 0.85;

int32_t choice_saved_gpus(const TiersContext *context, const TierChoice *choice)
{
    return (choice->replicas_without - choice->replicas_with) *
           context->group.hardware->gpus_per_replica;
}

double choice_break_even_price(const TiersContext *context, const TierChoice *choice)
{
    const double gpus = MAX(choice->spared_gpus, choice_saved_gpus(context, choice));
    return gpus > 0 ? choice->examined->cost_per_month / HOURS_PER_MONTH / gpus : INFINITY;
}

/* What is recommended has itself been replayed. */
static bool add_headroom(const TiersContext *context, FoundStack found, TierChoice *choice,
                         KvsimError *error)
{
    TierStack *roomy = found.stack;
    if (found.family->kind != NULL && stack_meets(found.stack, choice->target_hit_rate) &&
        !family_add(context, found.family, found.stack->usable_bytes * context->options.headroom,
                    &roomy, error)) {
        return false;
    }
    if (!stack_meter(context, roomy, error)) {
        return false;
    }
    choice->has_headroom = roomy != found.stack && stack_meets(roomy, choice->target_hit_rate);
    choice->examined = choice->has_headroom ? roomy : found.stack;
    return choice->has_headroom || stack_meter(context, found.stack, error);
}

static bool try_rebuild(const TiersContext *context, TierChoice *choice, KvsimError *error)
{
    TierStack *rebuilding = stack_variant(context, choice->examined, NULL, NULL);
    rebuilding->rebuilds = true;
    choice->rebuilding = rebuilding;
    return stack_meter(context, rebuilding, error);
}

static const TierStack *telling_dram(const TierCandidates *candidates)
{
    const StackFamily *dram = candidates->families.items;
    if (!family_is_dram(dram)) {
        return NULL;
    }
    const double alone = stack_hit_rate(candidates->alone);
    const LadderStep *step = dram->steps.items;
    const LadderStep *last = step + dram->steps.count - 1;
    const double gain = stack_hit_rate(last->stack) - alone;
    while (step < last && (step->stack->result == NULL ||
                           stack_hit_rate(step->stack) - alone < USUAL_SHARE_OF_BEST * gain)) {
        step++;
    }
    return step->stack;
}

static bool try_routing(const StackSearch *search, TierChoice *choice, KvsimError *error)
{
    const TiersContext *context = search->candidates->context;
    const TierStack *local = choice->dram != NULL ? choice->dram : choice->alone;
    const double ceiling = context->cache.ceiling.hit_rate;
    if (context->pools == 1 || stack_hit_rate(local) >= SCATTERED_SHARE * ceiling ||
        !words_include("round-robin random least-loaded power-of-two", ' ',
                       context->group.config->fleet.router)) {
        return true;
    }
    TierStack *rerouted = stack_variant(
        context, local, tiers_option_name(context->arena, context, "router"), "kv-cost");
    if (!stack_replay(context, rerouted, error)) {
        return false;
    }
    const bool helps = stack_hit_rate(rerouted) >= stack_hit_rate(local) + TELLING_GAIN &&
                       (rerouted->service.misses & ~local->service.misses) == 0;
    choice->rerouted = helps ? rerouted : NULL;
    return true;
}

/* Lowers `*replicas`, at which the stack gives good service, to a count that does where one fewer
 * does not. One fewer is tried first, as a fleet that was sized has little to spare. */
static bool shrink_fleet(const TiersContext *context, const TierStack *stack, int32_t too_few,
                         int32_t *replicas, KvsimError *error)
{
    const char *option =
        context->group.role == KVSIM_ROLE_PREFILL ? "prefill-replicas" : "replicas";
    for (int32_t step = 1; *replicas - too_few > 1; step *= 2) {
        const int32_t count = MAX(*replicas - step, (*replicas + too_few) / 2);
        TierStack *smaller =
            stack_variant(context, stack, option, text_format(context->arena, "%d", count));
        if (!stack_replay(context, smaller, error)) {
            return false;
        }
        *(smaller->service.misses == 0 ? replicas : &too_few) = count;
        step = MIN(step, KVSIM_MAX_REPLICAS);
    }
    return true;
}

/* GPUs are bought whole, so a saving is claimed only where a smaller fleet has met the SLO. */
static bool try_fewer_replicas(const TiersContext *context, TierChoice *choice, KvsimError *error)
{
    const KvsimFleet *fleet = &context->group.config->fleet;
    const bool is_fixed = fleet->event_count == 0 &&
                          !scenario_has(context->group.scenario, "autoscale") &&
                          !scenario_is(context->group.scenario, "router", "recorded");
    if (context->plan->slos.count == 0 || !is_fixed || choice->alone->service.misses != 0 ||
        choice->examined->service.misses != 0 || choice->spared_gpus <= 0) {
        return true;
    }
    int32_t with = fleet->replicas;
    int32_t without = fleet->replicas;
    if (!shrink_fleet(context, choice->examined, 0, &with, error) ||
        !shrink_fleet(context, choice->alone, with - 1, &without, error)) {
        return false;
    }
    choice->replicas_with = with < without ? with : 0;
    choice->replicas_without = with < without ? without : 0;
    return true;
}

static ChoiceKind kind_of(const TiersContext *context, const TierChoice *choice)
{
    if (stack_meets(choice->alone, choice->target_hit_rate)) {
        return CHOICE_NONE_NEEDED;
    }
    if (!stack_meets(choice->examined, choice->target_hit_rate)) {
        return CHOICE_OUT_OF_REACH;
    }
    const bool is_free_to_choose =
        choice->alone->service.misses == 0 && isnan(context->options.target_hit_rate);
    const double price =
        isnan(context->options.gpu_price) ? MAX_GPU_PRICE : context->options.gpu_price;
    const double break_even = choice_break_even_price(context, choice);
    return is_free_to_choose && price < break_even ? CHOICE_RECOMPUTE : CHOICE_TIER;
}

static double spared_gpus(const TiersContext *context, const TierStack *alone,
                          const TierStack *stack)
{
    return context->gpus_per_pool * share_of(stack->readings.spared_s - alone->readings.spared_s,
                                             active_time_s(stack->result));
}

/* Where nothing is worth buying, the DRAM that is there already may still be worth using. */
static bool try_spare_dram(const TierCandidates *candidates, TierChoice *choice, KvsimError *error)
{
    const TiersContext *context = candidates->context;
    StackFamily *dram = candidates->families.items;
    const double bytes = dram->steps.items->stack->specs->included_bytes;
    TierStack *spare = NULL;
    if (choice->kind != CHOICE_RECOMPUTE || !family_is_dram(dram) || bytes == 0) {
        return true;
    }
    if (!family_add_within(context, dram, bytes, &spare, error) ||
        !stack_meter(context, spare, error)) {
        return false;
    }
    if (stack_meets(spare, stack_hit_rate(choice->alone) + TELLING_GAIN) &&
        spared_gpus(context, choice->alone, spare) > 0) {
        *choice = (TierChoice){.kind = CHOICE_TIER,
                               .target_hit_rate = stack_hit_rate(spare),
                               .alone = choice->alone,
                               .examined = spare,
                               .not_worth_it = choice->examined,
                               .spared_gpus = spared_gpus(context, choice->alone, spare)};
    }
    return true;
}

bool choice_make(StackSearch *search, Progress progress, TierChoice *choice, KvsimError *error)
{
    const TiersContext *context = search->candidates->context;
    const TierStack *alone = search->candidates->alone;
    ProgressPart surveying = {&progress, 0, SURVEY_DONE};
    ProgressPart searching = {&progress, SURVEY_DONE, SEARCH_DONE};
    if (!search_survey(search, progress_of_part(&surveying), error)) {
        return false;
    }
    const TierStack *best = search_best(search).stack;
    search->target_hit_rate =
        isnan(context->options.target_hit_rate)
            ? USUAL_SHARE_OF_BEST * stack_hit_rate(stack_is_better(best, alone) ? best : alone)
            : context->options.target_hit_rate;
    *choice = (TierChoice){.alone = alone, .target_hit_rate = search->target_hit_rate};
    FoundStack found;
    if (!search_cheapest(search, progress_of_part(&searching), &found, error) ||
        !add_headroom(context, found.stack != NULL ? found : search_best(search), choice, error)) {
        return false;
    }
    choice->spared_gpus = spared_gpus(context, alone, choice->examined);
    if (!stack_meets(alone, choice->target_hit_rate) &&
        !try_fewer_replicas(context, choice, error)) {
        return false;
    }
    choice->kind = kind_of(context, choice);
    if (!try_spare_dram(search->candidates, choice, error)) {
        return false;
    }
    choice->dram = telling_dram(search->candidates);
    return try_routing(search, choice, error) && try_rebuild(context, choice, error);
}
