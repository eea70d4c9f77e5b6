/* What a capacity answer rests on. Declared in candidate.h. */
#include "analysis/common/caveats.h"
#include "analysis/studies/capacity/candidate.h"

static void note_islands(const Question *question, const Answer *answer, Notes *notes)
{
    const Point *passes_beyond = NULL;
    const Point *misses_within = NULL;
    bool is_beyond = false;
    for (size_t i = 0; i < answer->points.count; i++) {
        const Point *point = answer->points.items[i];
        const bool meets = probe_meets_slo(&point->probe);
        passes_beyond = is_beyond && meets ? point : passes_beyond;
        misses_within = !is_beyond && !meets ? point : misses_within;
        is_beyond |= point == answer->found;
    }
    Arena *arena = notes->arena;
    if (passes_beyond != NULL) {
        notes_add(notes,
                  "Latency is not monotonic here: %s meets the SLO too, though %s does not. The "
                  "answer is on the safe side of that miss.",
                  question_point_phrase(arena, question, passes_beyond),
                  question_point_phrase(arena, question, answer->beyond));
    }
    if (misses_within != NULL) {
        notes_add(notes, "Not every easier value meets the SLO: with %s, %s.",
                  question_point_phrase(arena, question, misses_within),
                  misses_within->probe.verdict.reason);
    }
}

static void note_own_refusals(const Question *question, const PolicyAnswers *answers, Notes *notes)
{
    const Point *beyond = answers->at[STEPS_AS_ESTIMATED].beyond;
    const KvsimResult *result = beyond != NULL ? beyond->probe.result : NULL;
    if (result != NULL && result->fleet.refusals[KVSIM_REFUSED_POLICY] > 0 &&
        beyond->probe.verdict.misses == MISSED_BY_REJECTING) {
        notes_add(notes,
                  "With %s, %s misses only because it refuses requests to protect the SLO. "
                  "%s:admission=off lets them wait.",
                  question_point_phrase(notes->arena, question, beyond), answers->policy,
                  answers->policy);
    }
}

static void note_next_steps(const Plan *plan, const Point *found, Notes *notes)
{
    if (plan->config.fleet.event_count == 0) {
        notes_add(notes, "The answer has no spare for a failed replica, or for growth past this "
                         "load. Add --replica-event or --rate-scale to size for those.");
    }
    if (plan->config.tier_count == 0) {
        notes_add(notes,
                  "To learn whether offload would help, run `kvsim tiers` with --replicas %.0f.",
                  found->value);
    }
}

static void note_answer(const Candidate *candidate, const Answer *answer, Notes *notes)
{
    Arena *arena = notes->arena;
    const Question *question = &candidate->question;
    const char *policy = candidate->answers.items->policy;
    const KvsimResult *result = answer->found->probe.result;
    const Point *beyond = answer->beyond;
    note_islands(question, answer, notes);
    caveats_of_losses(notes, policy, result);
    caveats_of_fleet(notes, policy, result);
    notes_merge(notes, &answer->found->caveats);
    if (beyond != NULL && beyond->probe.bottleneck.limit != LIMIT_NOTHING) {
        notes_add(notes, "With %s, the fleet is limited by %s.",
                  question_point_phrase(arena, question, beyond),
                  bottleneck_sentence(arena, &beyond->probe.bottleneck));
    }
    if (answer->found->worst.windows_missed > 0 && candidate->advice.for_peak.option == NULL) {
        notes_add(notes, "To demand the SLO of every window as well, add --slo-window %gs.",
                  question->window_s * rate_scale_of(question->scenario));
    }
    if (question->axis->kind == FIND_REPLICAS) {
        note_next_steps(&candidate->plan, answer->found, notes);
    }
}

void candidate_add_notes(const Candidate *candidate, Notes *notes)
{
    const Question *question = &candidate->question;
    const Answer *answer = &candidate->answers.items->at[STEPS_AS_ESTIMATED];
    if (answer->found != NULL) {
        note_answer(candidate, answer, notes);
    } else if (answer->closest != NULL) {
        notes_merge(notes, &answer->closest->caveats);
    }
    if (traffic_facts(candidate->plan.traffic)->clients == 0) {
        arrival_span_note(notes, &question->span);
        if (arrival_span_active_ns(&question->span) == 0) {
            notes_add(notes, "The requests all arrive at once, so the answer is for this one "
                             "batch, and not for a steady load.");
        }
    }
    for (size_t i = 0; i < candidate->answers.count; i++) {
        const PolicyAnswers *answers = &candidate->answers.items[i];
        note_own_refusals(question, answers, notes);
        if (answers->at[STEPS_AS_ESTIMATED].floor.probe.result->sees_future) {
            policy_note_sees_future(notes, answers->policy);
        }
    }
}
