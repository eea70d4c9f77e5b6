#include "sim/metrics/recorder.h"

#include <stdlib.h>
#include <string.h>

#define TAIL_START_SHARE 0.95

void recorder_init(Recorder *recorder, Arena *arena, const KvsimConfig *config)
{
    *recorder = (Recorder){
        .arena = arena, .slo = config->slo, .slo_client_ttft_ns = config->slo_client_ttft_ns};
    Sample **samples[] = {&recorder->queue_delay_ns, &recorder->ttft_ns,   &recorder->tpot_ps,
                          &recorder->prefill_ns,     &recorder->decode_ns, &recorder->latency_ns};
    /* One large allocation comes as untouched pages, of which few are ever used. */
    Sample *block = ARENA_ARRAY(arena, Sample, COUNT_OF(samples) + 2);
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        *samples[i] = &block[i];
    }
    recorder->itl_ps = &block[COUNT_OF(samples)].histogram;
    if (config->front_end_s + config->front_end_token_s > 0) {
        recorder->client_ttft_ns = &block[COUNT_OF(samples) + 1];
    }
    recorder->sessions.keeps_all = config->steady_state;
    recorder->handoffs = config->prefill != NULL ? ARENA_NEW(arena, HandoffTimes) : NULL;
    recorder->stages = ARENA_ARRAY(arena, StageTimes, HISTOGRAM_BUCKETS);
}

static PriorityClass *add_class(Recorder *recorder, int32_t priority)
{
    Arena *arena = recorder->arena;
    PriorityClass *classes = recorder->classes;
    if (recorder->class_count == 1) {
        classes[0].ttft_ns = sample_copy(arena, recorder->ttft_ns);
        classes[0].latency_ns = sample_copy(arena, recorder->latency_ns);
    }
    const bool lone = recorder->class_count == 0;
    int32_t place = recorder->class_count++;
    for (; place > 0 && classes[place - 1].priority > priority; place--) {
        classes[place] = classes[place - 1];
    }
    classes[place] = (PriorityClass){.priority = priority};
    classes[place].ttft_ns = lone ? recorder->ttft_ns : ARENA_NEW(arena, Sample);
    classes[place].latency_ns = lone ? recorder->latency_ns : ARENA_NEW(arena, Sample);
    return &classes[place];
}

static PriorityClass *class_for(Recorder *recorder, int32_t priority)
{
    PriorityClass *nearest = recorder->classes;
    for (int32_t i = 1; i < recorder->class_count; i++) {
        if (llabs((int64_t)recorder->classes[i].priority - priority) <
            llabs((int64_t)nearest->priority - priority)) {
            nearest = &recorder->classes[i];
        }
    }
    const bool known = recorder->class_count > 0 && nearest->priority == priority;
    return known || recorder->class_count == MAX_PRIORITY_CLASSES ? nearest
                                                                  : add_class(recorder, priority);
}

static bool within(int64_t limit_ns, double time_ns)
{
    return limit_ns == 0 || time_ns <= (double)limit_ns;
}

/* As in `vllm bench serve`, a request with one output token has no TPOT. */
static void add_completed(Recorder *recorder, PriorityClass *class, const KvsimOutcome *outcome)
{
    Arena *arena = recorder->arena;
    const int64_t queue_ns = outcome->scheduled_ns - outcome->arrival_ns;
    const int64_t prefill_ns = outcome->first_token_ns - outcome->scheduled_ns;
    const int64_t decode_ns = outcome->finish_ns - outcome->first_token_ns;
    const int64_t ttft_ns = queue_ns + prefill_ns;
    const int64_t latency_ns = ttft_ns + decode_ns;
    const double tpot_ns = share_of((double)decode_ns, outcome->output_tokens - 1);
    sample_add(arena, recorder->queue_delay_ns, queue_ns);
    sample_add(arena, recorder->prefill_ns, prefill_ns);
    sample_add(arena, recorder->decode_ns, decode_ns);
    sample_add(arena, recorder->ttft_ns, ttft_ns);
    sample_add(arena, recorder->latency_ns, latency_ns);
    const int64_t client_ttft_ns = ttft_ns + outcome->front_end_ns;
    if (recorder->client_ttft_ns != NULL) {
        sample_add(arena, recorder->client_ttft_ns, client_ttft_ns);
    }
    if (outcome->output_tokens > 1) {
        sample_add(arena, recorder->tpot_ps, (int64_t)MIN(tpot_ns * 1e3 + 0.5, 4e18));
    }
    if (recorder->class_count > 1) {
        sample_add(arena, class->ttft_ns, ttft_ns);
        sample_add(arena, class->latency_ns, latency_ns);
    }
    StageTimes *stages = &recorder->stages[histogram_bucket(latency_ns)];
    const int64_t later_wait_ns = wait_after_prefill_ns(outcome);
    stages->queue_ns += (double)(queue_ns + later_wait_ns);
    stages->prefill_ns += (double)(prefill_ns - later_wait_ns);
    stages->decode_ns += (double)decode_ns;
    load_phases_add(&recorder->load_phases, outcome);

    const KvsimSlo *slo = &recorder->slo;
    recorder->output_tokens += outcome->output_tokens;
    recorder->completed_prompt_tokens += outcome->prompt_tokens;
    class->counts.completed++;
    class->counts.within_slo +=
        within(slo->queue_delay_ns, (double)queue_ns) && within(slo->ttft_ns, (double)ttft_ns) &&
        within(slo->tpot_ns, tpot_ns) && within(slo->latency_ns, (double)latency_ns) &&
        within(recorder->slo_client_ttft_ns, (double)client_ttft_ns);
}

static ReplicaRequests *requests_of(Recorder *recorder, int32_t replica)
{
    while (recorder->replicas.count <= (size_t)replica) {
        VECTOR_PUSH(recorder->arena, &recorder->replicas, (ReplicaRequests){0});
    }
    return &recorder->replicas.items[replica];
}

static void add_to_replicas(Recorder *recorder, const KvsimOutcome *outcome)
{
    if (outcome->replica >= 0) {
        ReplicaRequests *last = requests_of(recorder, outcome->replica);
        last->requests++;
        last->completed += outcome->end == KVSIM_COMPLETED;
    }
    if (recorder->handoffs != NULL && outcome->prefill_replica >= 0) {
        ReplicaRequests *prefiller = requests_of(recorder, outcome->prefill_replica);
        prefiller->requests++;
        prefiller->completed += outcome->prefilled_ns >= 0;
    }
    if (outcome->first_replica >= 0 && !outcome->will_retry) {
        ReplicaRequests *first = requests_of(recorder, outcome->first_replica);
        first->prompt_tokens += outcome->prompt_tokens;
        first->cached_tokens += outcome->cached_tokens;
        recorder->prompt_tokens += outcome->prompt_tokens;
        recorder->cached_tokens += outcome->cached_tokens;
        recorder->unusable_tokens += outcome->unusable_tokens;
    }
}

void recorder_add(Recorder *recorder, const KvsimOutcome *outcome)
{
    const bool rejected = outcome->end != KVSIM_COMPLETED && outcome->end != KVSIM_TIMED_OUT;
    recorder->rejected_with_warmup += rejected;
    recorder->end_ns = outcome->finish_ns;
    const int64_t think_ns = outcome->session != 0 && !outcome->will_retry
                                 ? session_log_add(recorder->arena, &recorder->sessions, outcome)
                                 : 0;
    if (outcome->warmup) {
        return;
    }
    const int64_t from_ns = outcome->arrival_ns - (think_ns <= MAX_BUSY_THINK_NS ? think_ns : 0);
    busy_periods_add(recorder->arena, &recorder->busy_periods,
                     (TimeRange){from_ns, outcome->finish_ns});
    PriorityClass *class = class_for(recorder, outcome->priority);
    add_to_replicas(recorder, outcome);
    if (outcome->will_retry) {
        class->counts.retried++;
        return;
    }
    recorder->ends[outcome->end]++;
    class->counts.offered++;
    class->counts.rejected += rejected;
    class->counts.timed_out += outcome->end == KVSIM_TIMED_OUT;
    if (outcome->end == KVSIM_COMPLETED) {
        add_completed(recorder, class, outcome);
        if (recorder->handoffs != NULL) {
            handoff_times_add(recorder->handoffs, recorder->arena, outcome);
        }
    }
}

static void summarize_tail(const Recorder *recorder, KvsimResult *result)
{
    const Histogram *latency = sample_histogram(recorder->latency_ns);
    const double wanted = (1 - TAIL_START_SHARE) * (double)latency->count;
    StageTimes sum = {0};
    double count = 0;
    for (size_t bucket = histogram_bucket(latency->max); count < wanted; bucket--) {
        count += (double)latency->buckets[bucket];
        sum.queue_ns += recorder->stages[bucket].queue_ns;
        sum.prefill_ns += recorder->stages[bucket].prefill_ns;
        sum.decode_ns += recorder->stages[bucket].decode_ns;
    }
    result->tail_queue_s = share_of(sum.queue_ns, count) / (double)NS_PER_S;
    result->tail_prefill_s = share_of(sum.prefill_ns, count) / (double)NS_PER_S;
    result->tail_decode_s = share_of(sum.decode_ns, count) / (double)NS_PER_S;
}

static void summarize_classes(Recorder *recorder, KvsimResult *result)
{
    const bool lone = recorder->class_count == 1;
    KvsimCounts *total = &result->requests;
    result->class_count = recorder->class_count;
    for (int32_t i = 0; i < recorder->class_count; i++) {
        const PriorityClass *class = &recorder->classes[i];
        result->classes[i] = (KvsimClassResult){
            .priority = class->priority,
            .requests = class->counts,
            .ttft_s = lone ? result->ttft_s : sample_summary(recorder->arena, class->ttft_ns, 1e9),
            .latency_s =
                lone ? result->latency_s : sample_summary(recorder->arena, class->latency_ns, 1e9),
        };
        total->offered += class->counts.offered;
        total->completed += class->counts.completed;
        total->rejected += class->counts.rejected;
        total->timed_out += class->counts.timed_out;
        total->retried += class->counts.retried;
        total->within_slo += class->counts.within_slo;
    }
}

void recorder_summarize(Recorder *recorder, KvsimResult *result)
{
    Arena *arena = recorder->arena;
    result->exact_percentiles = sample_is_exact(recorder->latency_ns);
    result->queue_delay_s = sample_summary(arena, recorder->queue_delay_ns, 1e9);
    result->ttft_s = sample_summary(arena, recorder->ttft_ns, 1e9);
    result->client_ttft_s = recorder->client_ttft_ns != NULL
                                ? sample_summary(arena, recorder->client_ttft_ns, 1e9)
                                : result->ttft_s;
    result->tpot_s = sample_summary(arena, recorder->tpot_ps, 1e12);
    result->itl_s = histogram_summary(recorder->itl_ps, 1e12);
    result->prefill_s = sample_summary(arena, recorder->prefill_ns, 1e9);
    result->decode_s = sample_summary(arena, recorder->decode_ns, 1e9);
    result->latency_s = sample_summary(arena, recorder->latency_ns, 1e9);
    result->sessions = session_log_summarize(arena, &recorder->sessions);
    summarize_classes(recorder, result);
    summarize_tail(recorder, result);
    load_phases_judge(&recorder->load_phases, result);
    result->idle_s =
        ns_to_s(busy_periods_idle_ns(arena, &recorder->busy_periods, result->requests.offered));

    memcpy(result->ends, recorder->ends, sizeof result->ends);
    result->duration_s =
        result->requests.offered > 0 ? ns_to_s(recorder->end_ns - recorder->start_ns) : 0;
    result->prompt_tokens = recorder->prompt_tokens;
    result->cached_tokens = recorder->cached_tokens;
    result->unusable_tokens = recorder->unusable_tokens;
    if (recorder->handoffs != NULL) {
        handoff_times_summarize(recorder->handoffs, arena, &result->disaggregation);
    }
    result->output_tokens = recorder->output_tokens;
    result->completed_prompt_tokens = recorder->completed_prompt_tokens;
    result->prefix_hit_rate =
        share_of((double)result->cached_tokens, (double)result->prompt_tokens);
    result->output_tokens_per_s = share_of((double)result->output_tokens, result->duration_s);
    result->goodput_per_s = share_of((double)result->requests.within_slo, result->duration_s);
    for (size_t i = 0; i < recorder->replicas.count; i++) {
        const ReplicaRequests *served = &recorder->replicas.items[i];
        result->replicas[i].requests = served->requests;
        result->replicas[i].completed = served->completed;
        result->replicas[i].prefix_hit_rate =
            share_of((double)served->cached_tokens, (double)served->prompt_tokens);
    }
}
