#include "analysis/common/request_times.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "scenarios/parse/words.h"

RequestTime request_time_of(const Slo *slo)
{
    static const char *const names[TIME_COUNT] = {
        "queue_delay_s", "ttft_s", "client_ttft_s", "tpot_s", "prefill_s", "decode_s", "latency_s"};
    return (RequestTime)name_index(names, TIME_COUNT, slo->metric);
}

double request_time_s(RequestTime time, const KvsimOutcome *outcome)
{
    const int64_t decode_ns = outcome->finish_ns - outcome->first_token_ns;
    switch (time) {
    case TIME_QUEUE_DELAY:
        return ns_to_s(outcome->scheduled_ns - outcome->arrival_ns);
    case TIME_TTFT:
        return ns_to_s(outcome->first_token_ns - outcome->arrival_ns);
    case TIME_CLIENT_TTFT:
        return ns_to_s(outcome->first_token_ns - outcome->arrival_ns + outcome->front_end_ns);
    case TIME_TPOT:
        return outcome->output_tokens > 1
                   ? (double)decode_ns / (outcome->output_tokens - 1) / (double)NS_PER_S
                   : NAN;
    case TIME_PREFILL:
        return ns_to_s(outcome->first_token_ns - outcome->scheduled_ns);
    case TIME_DECODE:
        return ns_to_s(decode_ns);
    default:
        return ns_to_s(outcome->finish_ns - outcome->arrival_ns);
    }
}

double slo_quantile(const Slo *slo)
{
    if (strcmp(slo->statistic, "mean") == 0) {
        return NAN;
    }
    return slo->statistic[0] == 'p' ? strtod(slo->statistic + 1, NULL) / 100 : 1;
}
