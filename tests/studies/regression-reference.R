# Usage: awk -v genes=600 -v seed=1 -f ../cli/regression_genes.awk | Rscript regression-reference.R
#
# The expected values of tests/cli/regress.bats. The fits share nothing with chromdom: a plain
# forward recursion is maximised by BFGS from the truth, and its numerical Hessian is inverted.
genes <- read.delim(file("stdin"))
options(digits = 9, width = 200)
n <- nrow(genes)
x <- cbind(1, genes$a, genes$b)
first <- c(TRUE, genes$chrom[-1] != genes$chrom[-n])
w <- 1 - exp(-abs(c(0, diff(genes$start))) / 4000)

forward <- function(chain, density, mixture) {
  p <- plogis(chain)
  total <- 0
  for (t in seq_len(n)) {
    high <- if (mixture || first[t]) p[1] else high + w[t] * ((1 - high) * p[2] - high * p[3])
    both <- c(1 - high, high) * density[t, ]
    total <- total + log(sum(both))
    high <- both[2] / sum(both)
  }
  total
}

# `start` has a column of parameters for each state, and `density` takes one such column.
fit <- function(title, density, start, mixture = FALSE) {
  own <- seq_along(start)
  loss <- function(theta) {
    -forward(theta[-own], apply(matrix(theta[own], ncol = 2), 2, density), mixture)
  }
  best <- optim(c(start, if (mixture) 0 else c(0, -2, -2)), loss, method = "BFGS", hessian = TRUE,
                control = list(reltol = 1e-14, maxit = 1000, ndeps = rep(1e-4, length(own) + 3 - 2 * mixture)))
  covariance <- solve(best$hessian)
  other <- nrow(start) + 2
  cat("\n", title, "log-likelihood", -best$value, "; error of the difference in a",
      sqrt(covariance[2, 2] + covariance[other, other] - 2 * covariance[2, other]), "\n")
  print(rbind(t(matrix(best$par[own], ncol = 2)), t(matrix(sqrt(diag(covariance))[own], ncol = 2))))
}

linear <- function(p) dnorm(genes$y, x %*% p[1:3], exp(p[4]))
truth <- cbind(c(1, 2, 0, 0), c(3.3, 0.5, 0, -0.3))
fit("y ~ a + b", linear, truth)
fit("mixture", linear, truth, mixture = TRUE)
fit("joint", function(p) linear(p) * dnorm(genes$a, p[5], exp(p[6])), rbind(truth, c(0, 0.8), 0))
fit("with cpg", function(p) dnorm(genes$y, x %*% p[1:3] + p[5] * genes$cpg, exp(p[4])), rbind(truth, c(0, 0.8)))
fit("y and z", function(p) {
  given <- dnorm(genes$z, x %*% p[5:7] + p[8] * (genes$y - x %*% p[1:3]), exp(p[9]))
  linear(p) * ifelse(is.na(given), 1, given)
}, rbind(truth, 0, 0, c(-1, 1), 1.5, 0.7))
fit("on", function(p) dbinom(genes$on, 1, plogis(x %*% p)), cbind(c(-1, 2, 0), c(2, -2, 0)))

cat("\nGiven the true states\n")
for (part in c(split(genes, genes$truth), list(genes))) {
  full <- summary(lm(y ~ a + b, part))
  print(full$coefficients)
  print(c(genes = nrow(part), r2 = full$r.squared, sigma = full$sigma, a_alone = cor(part$a, part$y)^2,
          b_on_z = with(na.omit(part), cor(b, z) * abs(cor(b, z))),
          condition = kappa(cbind(part$a, part$b), exact = TRUE)))
  print(unlist(anova(lm(y ~ a + b, part), lm(y ~ a + b + cpg, part))[2, ]))
  print(unlist(anova(lm(y ~ 1, part), lm(y ~ a + b, part))[2, ]))
  logistic <- glm(on ~ a + b, binomial, part, control = list(epsilon = 1e-14))
  print(summary(logistic)$coefficients)
  print(c(mcfadden = 1 - logistic$deviance / logistic$null.deviance,
          unlist(anova(glm(on ~ a, binomial, part), logistic, test = "Chisq")[2, ])))
}
apart <- lm(y ~ factor(truth) * (a + b), genes)
print(summary(apart)$r.squared)
print(unlist(anova(update(apart, ~ . + cpg), update(apart, ~ . + factor(truth) * cpg))[2, ]))

suppressMessages(library(depmixS4))
set.seed(1)
chain <- depmixS4::fit(depmix(y ~ a + b, genes, nstates = 2, ntimes = rle(genes$chrom)$lengths),
                       emcontrol = em.control(tol = 1e-13, maxit = 2000))
print(logLik(chain))
