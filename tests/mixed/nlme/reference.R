# Simulates heights.csv and stems.csv, fits them with nlme, and writes values.csv. Run it in this folder.
library(nlme)
set.seed(1)

heights <- data.frame(plot = rep(0:24, each = 12), dbh = round(runif(300, 6, 45), 1))
shift <- matrix(rnorm(50), 25) %*% chol(matrix(c(9, 1.5, 1.5, 2), 2))
heights$y <- with(heights, 1.3 + (28 + shift[plot + 1, 1]) * exp(-(10 + shift[plot + 1, 2]) / dbh))
heights$y <- round(heights$y + rnorm(300, sd = 0.2 * heights$dbh^0.5), 2)

trees <- data.frame(tree = 0:47, plot = rep(0:11, each = 4), dbh = round(runif(48, 12, 45), 1))
trees$height <- round(1.3 + 30 * exp(-10 / trees$dbh) + rnorm(48), 1)
a <- 1.1 + rnorm(48, sd = 0.03) + rnorm(12, sd = 0.05)[trees$plot + 1]
b <- 0.75 + rnorm(48, sd = 0.08)
stems <- do.call(rbind, lapply(1:48, function(i) {
  h <- round(trees$height[i] * (1:10 - runif(10, 0.1, 0.9)) / 10.5, 2)
  z <- h / trees$height[i]
  error <- drop(rnorm(10) %*% chol(0.55^abs(outer(h, h, "-")))) * 0.05 * trees$dbh[i]^0.7
  data.frame(trees[i, ], h, y = round(a[i] * trees$dbh[i] * (1 - z)^(b[i] - 0.1 * z) + error, 2), row.names = NULL)
}))
write.csv(heights, "heights.csv", row.names = FALSE, quote = FALSE)
write.csv(stems, "stems.csv", row.names = FALSE, quote = FALSE)

control <- nlmeControl(pnlsTol = 1e-4, tolerance = 1e-6, maxIter = 200, msMaxIter = 200)
curve <- y ~ 1.3 + a * exp(-b / dbh)
stem <- y ~ a * dbh * (1 - h / height)^(b + c * h / height)
start <- c(a = 1.1, b = 0.75, c = -0.1)
fits <- list(
  heights = nlme(curve, heights, a + b ~ 1, a + b ~ 1 | plot, start = c(a = 28, b = 10),
                 weights = varPower(form = ~dbh), control = control),
  heights_fitted = nlme(curve, heights, a + b ~ 1, a ~ 1 | plot, start = c(a = 28, b = 10),
                        weights = varPower(), control = control),
  linear_reml = lme(y ~ log(dbh), heights, ~ log(dbh) | plot, method = "REML"),
  stems = nlme(stem, stems, a + b + c ~ 1, a + b ~ 1 | tree, start = start,
               correlation = corCAR1(form = ~ h | tree), weights = varPower(form = ~dbh), control = control),
  nested = nlme(stem, stems, a + b + c ~ 1, list(plot = a ~ 1, tree = a + b ~ 1), start = start,
                correlation = corCAR1(form = ~ h | plot / tree), control = control),
  car1 = gnls(stem, stems, start = start, correlation = corCAR1(form = ~ h | tree), weights = varPower(form = ~dbh))
)

values <- lapply(names(fits), function(case) {
  fit <- fits[[case]]
  parts <- fit$modelStruct
  table <- summary(fit)$tTable
  # Innermost grouping first.
  spreads <- if (!is.null(parts$reStruct)) lapply(rev(as.matrix(parts$reStruct)), function(m) fit$sigma * sqrt(diag(m)))
  found <- list(
    log_likelihood = fit$logLik, sigma = fit$sigma, coefficients = table[, 1], standard_errors = table[, 2],
    spreads = unlist(spreads),
    power = if (!is.null(parts$varStruct)) coef(parts$varStruct, unconstrained = FALSE),
    correlations = if (!is.null(parts$corStruct)) coef(parts$corStruct, unconstrained = FALSE)
  )
  data.frame(case, quantity = rep(names(found), lengths(found)), value = signif(unlist(found), 8))
})
write.csv(do.call(rbind, values), "values.csv", row.names = FALSE, quote = FALSE)
