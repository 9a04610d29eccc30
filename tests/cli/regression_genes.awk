# Simulated genes in two states, the same under any awk: awk -v genes=600 -v seed=1 -f THIS.
#
#   state 1: y = 1 + 2 a       + noise of SD 1      state 2: y = 3 + 0.5 a + 0.8 cpg + noise of SD 0.6
#
# b has no effect on y. z is a second response, correlated with y and sometimes missing; on is 0/1.
function uniform() { seed = seed * 48271 % 2147483647; return seed / 2147483647 }
function normal(radius) { radius = sqrt(-2 * log(uniform())); return radius * cos(6.283185307 * uniform()) }
BEGIN {
    OFS = "\t"; OFMT = CONVFMT = "%.4f"
    for (i = 0; i < 3; i++) uniform()
    print "chrom", "start", "end", "name", "a", "b", "cpg", "y", "z", "on", "truth"
    for (i = 0; i < genes; i++) {
        gap = 100 + int(8000 * uniform())
        start = i % 100 ? start + gap : gap
        if (i % 100 == 0) high = i % 200 > 0
        else if (uniform() < 0.15 * (1 - exp(-gap / 4000))) high = !high
        a = normal() + 0.8 * high; b = 0.5 * a + normal(); cpg = uniform() < 0.4; noise = normal()
        y = high ? 3 + 0.5 * a + 0.8 * cpg + 0.6 * noise : 1 + 2 * a + noise
        z = (high ? b : -b) + 1.5 * noise + 2 * normal()
        on = uniform() < 1 / (1 + exp(high ? 2 * a - 2 : 1 - 2 * a))
        print "chr" (1 + int(i / 100)), start, start + 50, "g" i, a, b, cpg, y, (i % 5 ? z : "NA"), on, 1 + high
    }
}
