#include "sim/tiers/link.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_randist.h>
#include <math.h>
#include <string.h>

#include "sim/base/numbers.h"

void link_init(TierLink *link, Arena *arena, const KvsimTier *config, int64_t block_bytes,
               gsl_rng *random)
{
    const double by_bandwidth_s = (double)block_bytes / config->bandwidth_bytes_per_s;
    const double by_iops_s = config->iops > 0 ? 1 / config->iops : 0;
    *link = (TierLink){
        .arena = arena,
        .config = config,
        .operation_ns = MAX(by_bandwidth_s, by_iops_s) * (double)NS_PER_S,
        .random = random,
    };
}

/* A time past the limit ends the run with an error when the clock gets there. */
static int64_t later_by(int64_t time_ns, double delay_ns)
{
    const int64_t whole_ns = (int64_t)MIN(ceil(delay_ns), (double)KVSIM_MAX_TIME_NS);
    return MIN(time_ns + whole_ns, KVSIM_MAX_TIME_NS + 1);
}

int64_t link_end_ns(const TierLink *link, int64_t now_ns, int64_t operations)
{
    const KvsimTier *config = link->config;
    int64_t start_ns = MAX(now_ns, link->free_at_ns);
    double work_ns = (double)operations * link->operation_ns;
    const int64_t rebuilt_ns = config->fail_ns + config->rebuild_ns;
    if (config->rebuild_ns == 0 || start_ns >= rebuilt_ns ||
        later_by(start_ns, work_ns) <= config->fail_ns) {
        return later_by(start_ns, work_ns);
    }
    if (start_ns < config->fail_ns) {
        work_ns -= (double)(config->fail_ns - start_ns);
        start_ns = config->fail_ns;
    }
    const double share = config->rebuild_bandwidth_share;
    const double slow_work_ns = MIN(work_ns, (double)(rebuilt_ns - start_ns) * share);
    return later_by(start_ns, slow_work_ns / share + (work_ns - slow_work_ns));
}

static double draw_latency_ns(const TierLink *link)
{
    const double median_ns = (double)link->config->latency_ns;
    const double p99_ns = (double)link->config->latency_p99_ns;
    if (median_ns == 0 || p99_ns <= median_ns) {
        return median_ns;
    }
    const double sigma = log(p99_ns / median_ns) / gsl_cdf_ugaussian_Pinv(0.99);
    return median_ns * exp(gsl_ran_gaussian_ziggurat(link->random, sigma));
}

static void count(LinkTraffic *traffic, const Transfer *transfer, int64_t now_ns)
{
    const int64_t busy_ns = MAX(MIN(now_ns, transfer->end_ns) - transfer->start_ns, 0);
    const double share = share_of((double)busy_ns, (double)(transfer->end_ns - transfer->start_ns));
    *(transfer->write ? &traffic->writes : &traffic->reads) +=
        (int64_t)(share * (double)transfer->operations);
    traffic->busy_ns += busy_ns;
}

static void retire(TierLink *link, int64_t now_ns)
{
    Transfer *transfers = link->pending.items;
    while (link->first_pending < link->pending.count &&
           transfers[link->first_pending].end_ns <= now_ns) {
        count(&link->done, &transfers[link->first_pending++], now_ns);
    }
    if (2 * link->first_pending > link->pending.count) {
        link->pending.count -= link->first_pending;
        memmove(transfers, transfers + link->first_pending,
                link->pending.count * sizeof *transfers);
        link->first_pending = 0;
    }
}

int64_t link_transfer(TierLink *link, int64_t now_ns, int64_t operations, bool write)
{
    retire(link, now_ns);
    const Transfer transfer = {MAX(now_ns, link->free_at_ns), link_end_ns(link, now_ns, operations),
                               operations, write};
    VECTOR_PUSH(link->arena, &link->pending, transfer);
    link->free_at_ns = transfer.end_ns;
    return later_by(transfer.end_ns, draw_latency_ns(link));
}

LinkTraffic link_traffic(TierLink *link, int64_t now_ns)
{
    retire(link, now_ns);
    LinkTraffic traffic = link->done;
    if (link->first_pending < link->pending.count) {
        count(&traffic, &link->pending.items[link->first_pending], now_ns);
    }
    return traffic;
}
