#include "traces/measures/burstiness.h"

#include <math.h>

const int64_t burst_window_s[BURST_WINDOWS] = {1, 10, 60, 3600};

void burstiness_add(Burstiness *burstiness, int64_t arrival_ns)
{
    if (burstiness->arrivals++ == 0) {
        burstiness->first_ns = arrival_ns;
    } else {
        const double gap_s = ns_to_s(arrival_ns - burstiness->last_ns);
        burstiness->squared_gaps_s2 += gap_s * gap_s;
        burstiness->tied += arrival_ns == burstiness->last_ns;
    }
    burstiness->last_ns = arrival_ns;
    const int64_t time_ns = arrival_ns - burstiness->first_ns;
    for (int i = 0; i < BURST_WINDOWS; i++) {
        BurstWindow *window = &burstiness->windows[i];
        if (time_ns >= window->end_ns) {
            const int64_t window_ns = burst_window_s[i] * NS_PER_S;
            window->end_ns = (time_ns / window_ns + 1) * window_ns;
            window->requests = 0;
        }
        window->requests++;
        window->max_requests = MAX(window->max_requests, window->requests);
    }
}

double burstiness_gap_cv(const Burstiness *burstiness)
{
    const double span_s = ns_to_s(burstiness->last_ns - burstiness->first_ns);
    if (span_s == 0) {
        return NAN;
    }
    const double gaps = (double)(burstiness->arrivals - 1);
    return sqrt(MAX(burstiness->squared_gaps_s2 * gaps / (span_s * span_s) - 1, 0));
}
