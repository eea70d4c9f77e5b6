#include "sim/policies/forecast/feedback.h"

#include "sim/policies/forecast/bandit.h"
#include "sim/policies/forecast/demand.h"
#include "sim/policies/forecast/lengths.h"
#include "sim/policies/output_cap.h"

typedef enum {
    FEEDBACK_OFF,
    FEEDBACK_RULE,
    FEEDBACK_LEARNED
} FeedbackMode;

#define MIN_CAUTION (-0.9)
#define MAX_CAUTION 3.0
#define MAX_LOST_OUTPUTS 2.0
/* How far the rule moves the caution for a whole pool left idle while one batch runs. */
#define GAIN 4.0
/* A small batch counts as this many, so that one event is never a large share of it. */
#define MIN_BATCH 32

/* The bandit's contexts. */
typedef enum {
    QUEUE_EMPTY,
    QUEUE_IN_A_BURST,
    QUEUE_SHORT,
    QUEUE_LONG
} QueuePattern;

/* The bandit's arms, as steps from the starting caution. */
static const double ARMS[BANDIT_ARMS] = {0, 0.5, -0.5, 1, -2};

/* The time for which the bandit keeps to one arm: about one turnover of the batch. */
typedef struct {
    int32_t context, arm;
    int64_t finishes_left;
    double cost;
} BanditRound;

struct Feedback {
    KvsimHost *host;
    const DemandForecast *demand;
    const Lengths *lengths;
    FeedbackMode mode;
    double starting_caution, caution, preemption_cost;
    int64_t conservative_ns, conservative_until_ns; /* the latter is negative before any arrival */
    bool conservative;
    double withheld_share;
    int64_t withheld_since_ns;
    Bandit *bandit;
    BanditRound round;
};

double feedback_caution(const Feedback *feedback)
{
    return feedback->caution;
}

static void set_caution(Feedback *feedback, double caution)
{
    feedback->conservative = feedback->conservative && feedback->host->now_ns(feedback->host) <
                                                           feedback->conservative_until_ns;
    const double min_caution = feedback->conservative ? feedback->starting_caution : MIN_CAUTION;
    feedback->caution =
        MAX(MIN(caution, MAX(MAX_CAUTION, feedback->starting_caution)), min_caution);
}

/* Costs are in pools left idle for one turnover of the batch. */
static void pay(Feedback *feedback, double idle_cost, double preemption_cost)
{
    if (feedback->mode == FEEDBACK_RULE) {
        set_caution(feedback, feedback->caution + GAIN * (preemption_cost - idle_cost));
    } else {
        feedback->round.cost += idle_cost + preemption_cost;
    }
}

static double batch_size(const KvsimState *state)
{
    return (double)MAX(state->running, MIN_BATCH);
}

/* Computing a victim again costs little beside a long output, and much beside a short one. */
static double cost_of_preempting(const Feedback *feedback, const KvsimJob *job)
{
    const KvsimState state = feedback->host->state(feedback->host);
    const double lost = known_tokens(job) / lengths_expected_tokens(feedback->lengths, NULL);
    return feedback->preemption_cost * MIN(lost, MAX_LOST_OUTPUTS) / batch_size(&state);
}

void feedback_withholding(Feedback *feedback, int64_t blocks)
{
    if (feedback->mode == FEEDBACK_OFF || (blocks == 0 && feedback->withheld_share == 0)) {
        return;
    }
    const KvsimState state = feedback->host->state(feedback->host);
    if (feedback->withheld_share > 0) {
        const double turnovers = share_of(ns_to_s(state.now_ns - feedback->withheld_since_ns),
                                          demand_residence_s(feedback->demand));
        pay(feedback, feedback->withheld_share * turnovers, 0);
    }
    feedback->withheld_share = (double)blocks / (double)state.total_blocks;
    feedback->withheld_since_ns = state.now_ns;
}

static QueuePattern queue_pattern(const Feedback *feedback, const KvsimState *state)
{
    if (state->waiting == 0) {
        return QUEUE_EMPTY;
    }
    if (demand_is_burst(feedback->demand)) {
        return QUEUE_IN_A_BURST;
    }
    return state->waiting <= state->running ? QUEUE_SHORT : QUEUE_LONG;
}

/* A round in which memory was never short says nothing about its arm. */
static void next_round(Feedback *feedback)
{
    BanditRound *round = &feedback->round;
    if (round->cost > 0 && !feedback->conservative) {
        bandit_learn(feedback->bandit, round->context, round->arm, round->cost);
    }
    const KvsimState state = feedback->host->state(feedback->host);
    const int32_t context = queue_pattern(feedback, &state);
    *round = (BanditRound){.context = context,
                           .arm = bandit_choose(feedback->bandit, context),
                           .finishes_left = (int64_t)batch_size(&state)};
    set_caution(feedback, feedback->starting_caution + ARMS[round->arm]);
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    Feedback *feedback = state;
    if (event == KVSIM_EVENT_ARRIVED && feedback->conservative_until_ns < 0) {
        feedback->conservative_until_ns = job->arrival_ns + feedback->conservative_ns;
    } else if (event == KVSIM_EVENT_PREEMPTED && feedback->mode != FEEDBACK_OFF) {
        pay(feedback, 0, cost_of_preempting(feedback, job));
    } else if (event == KVSIM_EVENT_LEFT) {
        feedback_withholding(feedback, 0);
    } else if (event == KVSIM_EVENT_FINISHED && feedback->mode == FEEDBACK_LEARNED &&
               --feedback->round.finishes_left <= 0) {
        next_round(feedback);
    }
}

static void *create(KvsimHost *host)
{
    Feedback *feedback = host->allocate(host, 1, sizeof(Feedback));
    feedback->host = host;
    feedback->demand = host->state_of(host, &common_demand);
    feedback->lengths = host->state_of(host, &common_lengths);
    feedback->mode = (FeedbackMode)host->parameter(host, "feedback");
    feedback->caution = feedback->starting_caution = host->parameter(host, "caution");
    feedback->preemption_cost = host->parameter(host, "preemption_cost");
    feedback->conservative_ns = s_to_ns(host->parameter(host, "conservative_s"));
    feedback->conservative_until_ns = -1;
    feedback->conservative = true;
    if (feedback->mode == FEEDBACK_LEARNED) {
        feedback->bandit = host->allocate(host, 1, sizeof(Bandit));
    }
    return feedback;
}

const KvsimPart common_feedback = {
    .name = "feedback",
    .summary = "grows bolder when blocks sit idle, and more careful after preemptions",
    .decision = KVSIM_COMMON,
    .parameters =
        (const KvsimParameter[]){
            {"feedback", FEEDBACK_RULE, 0, 0, true, "off|rule|learned",
             "what moves the caution: nothing, a rule, or a bandit over queue patterns"},
            {"caution", 1.75, MIN_CAUTION, 10, false, NULL,
             "standard deviations of safety at the start; below 0, growth is discounted instead"},
            {"conservative_s", 30, 0, 1e6, false, NULL,
             "how long after the first arrival it is never bolder than at the start"},
            {"preemption_cost", 1.5, 0, 1000, false, NULL,
             "the weight of tokens lost to preemption, against blocks left idle"},
            {0}},
    .uses = (const KvsimPart *const[]){&common_demand, &common_lengths, NULL},
    .create = create,
    .notify = notify,
};
