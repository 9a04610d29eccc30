# Times depmixS4's EM from our starting model: peer_depmix.R TABLE PARAMETERS
# Prints the seconds for one iteration, its set-up left out, and the starting log-likelihood.
suppressMessages(library(depmixS4))
arguments <- commandArgs(TRUE)
data <- read.delim(arguments[1])
model <- depmix(reformulate(setdiff(names(data), "y"), "y"), data, nstates = 2)
model <- setpars(model, scan(arguments[2], quiet = TRUE))
seconds <- function(iterations) {
    control <- em.control(maxit = iterations, tol = 1e-300, random.start = FALSE)
    system.time(capture.output(fit(model, emcontrol = control, verbose = FALSE)))[["elapsed"]]
}
short <- min(seconds(2), seconds(2))
cat((seconds(12) - short) / 10, sprintf("%.6f", logLik(model)), "\n")
