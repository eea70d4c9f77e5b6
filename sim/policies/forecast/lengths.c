#include "sim/policies/forecast/lengths.h"

#include <string.h>

#include "sim/policies/output_cap.h"

enum {
    OCTAVE_BITS = 3,
    OCTAVE_BUCKETS = 1 << OCTAVE_BITS,
    BUCKETS = 16 * OCTAVE_BUCKETS, /* the last takes all from half a million tokens on */
    MAX_CLASSES = 16,              /* later ones are treated as the whole */
    SETTLED_EVENTS_PER_FIT = 256
};

#define PRIOR_REQUESTS 1.0F /* the weight of the prior, in the whole */
#define WHOLE_REQUESTS 8.0F /* and of the whole, in a class */
#define BEYOND_STAGES 0.05F /* the share of outputs that outlast the last stage */
#define MIN_OUTPUTS_IN_POOL 16.0
#define FORGOTTEN_COUNT 1e-6F /* a count that has faded to this is dropped */
#define MIN_SURVIVAL 1e-30F   /* it is divided by */

typedef struct {
    uint64_t adapter;
    int32_t priority;
    double mean_tokens, requests;
    float stopped[BUCKETS], capped[BUCKETS];
    float running[BUCKETS];         /* all 0 outside a fit */
    float survival[BUCKETS + 1];    /* the chance of not stopping before each bucket */
    float (*stop_chances)[STAGES];  /* by the bucket reached; NULL until memory is first short */
    bool has_stop_chances[BUCKETS]; /* since the last fit */
} LengthClass;

struct Lengths {
    KvsimHost *host;
    const KvsimEngine *engine;
    float prior_tokens;
    double window;
    LengthClass whole;
    LengthClass *classes[MAX_CLASSES]; /* none while all requests are alike */
    int32_t class_count;
    int64_t finished, finished_at_fit;
    int64_t events_since_fit; /* starts and finishes */
    DecodeStages stages;
};

/* Shifted so that the first buckets are one token wide. */
static int32_t bucket_of(int32_t tokens)
{
    const uint32_t shifted = (uint32_t)tokens + OCTAVE_BUCKETS;
    const int32_t octave = 31 - __builtin_clz(shifted) - OCTAVE_BITS;
    return MIN((octave - 1) * OCTAVE_BUCKETS + (int32_t)(shifted >> octave), BUCKETS - 1);
}

static float bucket_start(int32_t bucket)
{
    const int32_t shifted = (OCTAVE_BUCKETS + bucket % OCTAVE_BUCKETS) << (bucket / OCTAVE_BUCKETS);
    return (float)(shifted - OCTAVE_BUCKETS);
}

/* ---- Classes ---- */

static bool is_in(const LengthClass *class, const KvsimJob *job)
{
    return class->adapter == job->adapter && class->priority == job->priority;
}

static LengthClass *find_class(const Lengths *lengths, const KvsimJob *job)
{
    for (int32_t i = 0; i < lengths->class_count; i++) {
        if (is_in(lengths->classes[i], job)) {
            return lengths->classes[i];
        }
    }
    return NULL;
}

/* Until the next fit, a new class is taken to be like the whole. */
static LengthClass *add_class(Lengths *lengths, uint64_t adapter, int32_t priority)
{
    LengthClass *class = lengths->host->allocate(lengths->host, 1, sizeof(LengthClass));
    class->adapter = adapter;
    class->priority = priority;
    class->mean_tokens = lengths->whole.mean_tokens;
    memcpy(class->survival, lengths->whole.survival, sizeof class->survival);
    lengths->classes[lengths->class_count++] = class;
    return class;
}

/* The whole stands for the first class until a second one shows up. */
static LengthClass *class_to_teach(Lengths *lengths, const KvsimJob *job)
{
    LengthClass *whole = &lengths->whole;
    if (lengths->finished == 0) {
        whole->adapter = job->adapter;
        whole->priority = job->priority;
    }
    if (lengths->class_count == 0) {
        if (is_in(whole, job)) {
            return NULL;
        }
        LengthClass *first = add_class(lengths, whole->adapter, whole->priority);
        *first = *whole;
        first->stop_chances = NULL;
        memset(first->has_stop_chances, 0, sizeof first->has_stop_chances);
    }
    LengthClass *class = find_class(lengths, job);
    return class != NULL || lengths->class_count == MAX_CLASSES
               ? class
               : add_class(lengths, job->adapter, job->priority);
}

static void teach(const Lengths *lengths, LengthClass *class, const KvsimJob *job)
{
    const bool capped = job->generated_tokens >= output_cap_tokens(lengths->engine, job);
    (capped ? class->capped : class->stopped)[bucket_of(job->generated_tokens)]++;
    class->requests = MIN(class->requests + 1, lengths->window);
    class->mean_tokens += (job->generated_tokens - class->mean_tokens) / class->requests;
}

/* ---- Fitting ---- */

/* A guess that would fill a small pool by itself gives way as soon as an output has been seen.
 * Otherwise its tail would keep requests running one at a time until twenty had finished. */
static float prior_median_tokens(const Lengths *lengths)
{
    if (lengths->finished == 0) {
        return lengths->prior_tokens;
    }
    const double pool_tokens = (double)lengths->engine->kv_blocks * lengths->engine->block_size;
    const double plausible = MAX(pool_tokens / MIN_OUTPUTS_IN_POOL, lengths->whole.mean_tokens);
    return MIN(lengths->prior_tokens, (float)plausible);
}

/* Log-logistic: the chance of a longer output falls with the square of the length. */
static float prior_hazard(float median_tokens, int32_t bucket)
{
    const float start = bucket_start(bucket), end = bucket_start(bucket + 1);
    return (end * end - start * start) / (median_tokens * median_tokens + end * end);
}

static void count_running(Lengths *lengths)
{
    KvsimHost *host = lengths->host;
    for (const KvsimJob *job = host->running_before(host, NULL); job != NULL;
         job = host->running_before(host, job)) {
        const int32_t bucket = bucket_of(job->generated_tokens);
        LengthClass *class = find_class(lengths, job);
        lengths->whole.running[bucket]++;
        if (class != NULL) {
            class->running[bucket]++;
        }
    }
}

/* Fills `at_risk` with the requests that have reached each bucket. One still inside counts half. */
static void count_at_risk(LengthClass *class, float *at_risk)
{
    float beyond = 0;
    for (int32_t bucket = BUCKETS - 1; bucket >= 0; bucket--) {
        const float running = class->running[bucket];
        class->running[bucket] = 0;
        beyond += running + class->stopped[bucket] + class->capped[bucket];
        at_risk[bucket] = beyond - running / 2;
    }
}

/* The hazard of stopping in each bucket comes in as `weight` requests' worth of belief, and goes
 * out as the estimate. Returns the length that few outputs pass, stopped or capped. */
static float fit_class(const Lengths *lengths, LengthClass *class, float weight, float *hazard)
{
    const float kept =
        (float)(lengths->window /
                (lengths->window + (double)(lengths->finished - lengths->finished_at_fit)));
    float at_risk[BUCKETS];
    count_at_risk(class, at_risk);
    float going_on = 1, reach_tokens = 0;
    class->survival[0] = 1;
    for (int32_t bucket = 0; bucket < BUCKETS; bucket++) {
        const float each = 1 / (at_risk[bucket] + weight);
        hazard[bucket] = (class->stopped[bucket] + weight * hazard[bucket]) * each;
        class->survival[bucket + 1] =
            MAX(class->survival[bucket] * (1 - hazard[bucket]), MIN_SURVIVAL);
        if (going_on > BEYOND_STAGES) {
            going_on *= 1 - hazard[bucket] - class->capped[bucket] * each;
            reach_tokens = bucket_start(bucket + 1);
        }
        class->stopped[bucket] *= class->stopped[bucket] > FORGOTTEN_COUNT ? kept : 0;
        class->capped[bucket] *= class->capped[bucket] > FORGOTTEN_COUNT ? kept : 0;
    }
    memset(class->has_stop_chances, 0, sizeof class->has_stop_chances);
    return reach_tokens;
}

/* Stages are short at first, where a full batch is in most danger. */
static void lay_out_stages(DecodeStages *stages, float reach_tokens)
{
    static const float ENDS[STAGES] = {1, 2, 3, 4, 6, 8, 11, 14, 18, 23, 29, 36, 43, 50, 57, 64};
    for (int32_t stage = 0; stage < STAGES; stage++) {
        stages->start_steps[stage] = stage > 0 ? stages->end_steps[stage - 1] : 0;
        stages->end_steps[stage] = reach_tokens * ENDS[stage] / ENDS[STAGES - 1];
    }
}

static void fit(Lengths *lengths)
{
    count_running(lengths);
    const float median_tokens = prior_median_tokens(lengths);
    float whole_hazard[BUCKETS];
    for (int32_t bucket = 0; bucket < BUCKETS; bucket++) {
        whole_hazard[bucket] = prior_hazard(median_tokens, bucket);
    }
    float reach_tokens = fit_class(lengths, &lengths->whole, PRIOR_REQUESTS, whole_hazard);
    for (int32_t i = 0; i < lengths->class_count; i++) {
        float hazard[BUCKETS];
        memcpy(hazard, whole_hazard, sizeof hazard);
        const float class_reach = fit_class(lengths, lengths->classes[i], WHOLE_REQUESTS, hazard);
        reach_tokens = MAX(reach_tokens, class_reach);
    }
    lay_out_stages(&lengths->stages, reach_tokens);
    lengths->finished_at_fit = lengths->finished;
    lengths->events_since_fit = 0;
}

/* A fit walks the batch, so fits are spaced by its size, and by how much is known already. */
const DecodeStages *lengths_fit(Lengths *lengths, int64_t running)
{
    const int64_t settled = MAX(SETTLED_EVENTS_PER_FIT, 2 * running);
    const int64_t due = MAX(MIN(lengths->finished_at_fit, settled), running / 4);
    if (lengths->events_since_fit > due) {
        fit(lengths);
    }
    return &lengths->stages;
}

/* ---- Reading ---- */

static float survival_at(const LengthClass *class, float tokens)
{
    const int32_t bucket = bucket_of((int32_t)tokens);
    const float start = bucket_start(bucket);
    const float within = MIN((tokens - start) / (bucket_start(bucket + 1) - start), 1);
    return class->survival[bucket] * (1 - within) + class->survival[bucket + 1] * within;
}

static void work_out_stop_chances(Lengths *lengths, LengthClass *class, int32_t bucket)
{
    if (class->stop_chances == NULL) {
        class->stop_chances =
            lengths->host->allocate(lengths->host, BUCKETS, sizeof *class->stop_chances);
    }
    const float generated = (bucket_start(bucket) + bucket_start(bucket + 1) - 1) / 2;
    const float reached = survival_at(class, generated);
    for (int32_t stage = 0; stage < STAGES; stage++) {
        const float later = survival_at(class, generated + lengths->stages.end_steps[stage]);
        class->stop_chances[bucket][stage] = MAX(1 - later / reached, 0);
    }
    class->has_stop_chances[bucket] = true;
}

const float *lengths_stop_chances(Lengths *lengths, const KvsimJob *job)
{
    LengthClass *class = find_class(lengths, job);
    class = class != NULL ? class : &lengths->whole;
    const int32_t bucket = bucket_of(job->generated_tokens);
    if (!class->has_stop_chances[bucket]) {
        work_out_stop_chances(lengths, class, bucket);
    }
    return class->stop_chances[bucket];
}

bool lengths_are_guessed(const Lengths *lengths)
{
    return lengths->finished_at_fit == 0;
}

double lengths_expected_tokens(const Lengths *lengths, const KvsimJob *job)
{
    if (job == NULL) {
        return lengths->whole.mean_tokens;
    }
    const LengthClass *class = find_class(lengths, job);
    const double mean_tokens = (class != NULL ? class : &lengths->whole)->mean_tokens;
    return MIN(mean_tokens, output_cap_tokens(lengths->engine, job));
}

/* ---- The component ---- */

static void *create(KvsimHost *host)
{
    Lengths *lengths = host->allocate(host, 1, sizeof(Lengths));
    lengths->host = host;
    lengths->engine = &host->state(host).config->engine;
    lengths->prior_tokens = (float)host->parameter(host, "prior_output_tokens");
    lengths->window = host->parameter(host, "length_window");
    lengths->whole.mean_tokens = lengths->prior_tokens;
    lengths->events_since_fit = INT32_MAX;
    return lengths;
}

static void notify(void *state, KvsimEvent event, const KvsimJob *job)
{
    Lengths *lengths = state;
    lengths->events_since_fit += event == KVSIM_EVENT_ADMITTED || event == KVSIM_EVENT_FINISHED;
    if (event != KVSIM_EVENT_FINISHED) {
        return;
    }
    LengthClass *class = class_to_teach(lengths, job);
    if (class != NULL) {
        teach(lengths, class, job);
    }
    teach(lengths, &lengths->whole, job);
    lengths->finished++;
}

const KvsimPart common_lengths = {
    .name = "lengths",
    .summary = "learns output lengths, by adapter and priority",
    .decision = KVSIM_COMMON,
    .parameters =
        (const KvsimParameter[]){{"prior_output_tokens", 1024, 1, 1e6, true, NULL,
                                  "the median output that is assumed until some have been seen"},
                                 {"length_window", 500, 1, 1e6, true, NULL,
                                  "the finished requests over which old lengths fade"},
                                 {0}},
    .create = create,
    .notify = notify,
};
