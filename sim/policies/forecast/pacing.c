#include "sim/policies/forecast/pacing.h"

#include <math.h>

#include "sim/policies/output_cap.h"

enum {
    MIN_FINISHES = 8,
    MIN_MEMORY_FINISHES = 32
};

/* Outputs whose standard deviation is above this share of their mean fall out of step unaided. */
#define MAX_SPREAD 0.05
/* A wave leaves half of its growth unused. Less growth than this share of a request costs little.
 */
#define MIN_GROWTH_SHARE 0.2

/* Means over recent requests that finished and were never preempted. */
typedef struct {
    double count;
    double prompt_tokens; /* but for cached ones, which others may share */
    double output_tokens, output_squared;
    double running_s;
} Recent;

struct Pacing {
    KvsimHost *host;
    double pool_blocks;
    double pool_tokens; /* in requests like the latest */
    bool paces;
    Recent recent;
    bool is_short; /* of blocks, at some time since the queue was last empty */
    int64_t last_start_ns;
};

typedef struct {
    int64_t started_ns;
} PacingNotes;

void pacing_note_shortage(Pacing *pacing)
{
    pacing->is_short = pacing->paces;
}

/* How many recent requests fit the pool when they all peak together. */
static double wave_requests(const Pacing *pacing)
{
    const Recent *recent = &pacing->recent;
    return floor(share_of(pacing->pool_tokens, recent->prompt_tokens + recent->output_tokens));
}

/* The first of a wave to end are always alike, so only a whole wave tells. */
static bool forms_waves(const Pacing *pacing)
{
    const Recent *recent = &pacing->recent;
    const double mean = recent->output_tokens;
    const double variance = recent->output_squared - mean * mean;
    return recent->count >= MAX(wave_requests(pacing), MIN_FINISHES) &&
           variance <= MAX_SPREAD * MAX_SPREAD * mean * mean &&
           mean >= MIN_GROWTH_SHARE * (recent->prompt_tokens + mean);
}

/* Evenly spaced requests are half grown on average, and swing by half an output together. */
static double gap_s(const Pacing *pacing)
{
    const Recent *recent = &pacing->recent;
    const double half_output = recent->output_tokens / 2;
    const double running =
        (pacing->pool_tokens - half_output) / (recent->prompt_tokens + half_output);
    return recent->running_s / MAX(running, 1);
}

bool pacing_is_active(const Pacing *pacing)
{
    return pacing->is_short && forms_waves(pacing);
}

/* Those that fit even at their peak start at once. Otherwise the pool would fill so slowly after a
 * wave that a short run never made up for it. */
bool pacing_allows(Pacing *pacing, const KvsimJob *job)
{
    KvsimHost *host = pacing->host;
    if (job->preemptions > 0 || !pacing_is_active(pacing) ||
        (double)host->state(host).running < wave_requests(pacing)) {
        return true;
    }
    const int64_t due_ns = pacing->last_start_ns + s_to_ns(gap_s(pacing));
    if (host->now_ns(host) >= due_ns) {
        return true;
    }
    host->wake_at(host, due_ns);
    return false;
}

static void learn(Pacing *pacing, const KvsimJob *job, double running_s)
{
    Recent *recent = &pacing->recent;
    const double prompt = job->prompt_tokens - job->cached_tokens, output = job->generated_tokens;
    pacing->pool_tokens = pacing->pool_blocks * known_tokens(job) /
                          (double)blocks_holding(pacing->host, known_tokens(job));
    recent->count = MIN(recent->count + 1, MAX(2 * wave_requests(pacing), MIN_MEMORY_FINISHES));
    recent->prompt_tokens += (prompt - recent->prompt_tokens) / recent->count;
    recent->output_tokens += (output - recent->output_tokens) / recent->count;
    recent->output_squared += (output * output - recent->output_squared) / recent->count;
    recent->running_s += (running_s - recent->running_s) / recent->count;
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    Pacing *pacing = state;
    KvsimHost *host = pacing->host;
    if (event == KVSIM_EVENT_ADMITTED) {
        PacingNotes *notes = host->notes(host, job);
        notes->started_ns = pacing->last_start_ns = host->now_ns(host);
        pacing->is_short = pacing->is_short && host->waiting_after(host, NULL) != NULL;
    } else if (event == KVSIM_EVENT_FINISHED && job->preemptions == 0) {
        const PacingNotes *notes = host->notes(host, job);
        learn(pacing, job, ns_to_s(host->now_ns(host) - notes->started_ns));
    }
}

static void *create(KvsimHost *host)
{
    Pacing *pacing = host->allocate(host, 1, sizeof(Pacing));
    const KvsimState state = host->state(host);
    pacing->host = host;
    pacing->pool_blocks = (double)state.total_blocks;
    pacing->paces = host->parameter(host, "pacing") != 0;
    return pacing;
}

const KvsimPart common_pacing = {
    .name = "pacing",
    .summary = "spreads starts out where equally long outputs would fill the pool in waves",
    .decision = KVSIM_COMMON,
    .parameters =
        (const KvsimParameter[]){
            {"pacing", 1, 0, 0, true, "off|on", "off starts all that fit at once"}, {0}},
    .job_bytes = sizeof(PacingNotes),
    .create = create,
    .notify = notify,
};
