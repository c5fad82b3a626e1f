# Records what R gives for the tables of ../shared/data/tabular/r_survival:
#   Rscript tests/stats/data/reference.R ../shared/data/tabular/r_survival tests/stats/data/reference.json
suppressMessages({ library(survival); library(cmprsk); library(riskRegression); library(prodlim); library(splines) })
table <- function(name) read.csv(file.path(commandArgs(TRUE)[1], paste0(name, ".csv")))
veteran <- table("veteran"); lung <- table("lung"); colon <- table("colon_os"); myeloid <- table("myeloid")
mgus <- transform(table("mgus2"), time = ifelse(pstat == 1, ptime, futime), cause = ifelse(pstat == 1, 1, 2 * death))
pbc <- transform(table("pbc"), cause = c(0, 2, 1)[status + 1])
ratios <- function(fit) unname(cbind(summary(fit)$conf.int[, c(1, 3, 4), drop = FALSE], summary(fit)$coefficients[, 5]))
model <- function(fit) list(ratios = ratios(fit), zph = unname(cox.zph(fit, terms = FALSE)$table[, 1]))
r <- list(versions = sapply(c("survival", "cmprsk", "riskRegression"), function(p) format(packageVersion(p))))

curves <- survfit(Surv(time, status) ~ celltype, veteran)
r$medians <- unname(summary(curves)$table[, c("median", "0.95LCL", "0.95UCL")])
r$means <- unname(summary(curves, rmean = 300)$table[, c("rmean", "se(rmean)")])
r$landmark <- with(summary(curves, times = 100), cbind(surv, lower, upper))
r$follow_up <- unname(summary(survfit(Surv(time, 1 - status) ~ rx, colon))$table[, "median"])
r$logrank <- survdiff(Surv(time, status) ~ celltype, veteran)$chisq
r$peto <- survdiff(Surv(time, status) ~ celltype, veteran, rho = 1)$chisq
r$stratified <- survdiff(Surv(time, status) ~ celltype + strata(trt), veteran)$chisq
r$pairs <- p.adjust(combn(sort(unique(veteran$celltype)), 2, function(two) {
  survdiff(Surv(time, status) ~ celltype, veteran, celltype %in% two)$pvalue
}), "holm")
r$trend <- with(survdiff(Surv(time, status) ~ ph.ecog, lung), sum(0:3 * (obs - exp))^2 / drop(0:3 %*% var %*% 0:3))
aged <- Surv(mgus$age * 12, mgus$age * 12 + mgus$futime, mgus$death)
r$entry_curve <- with(summary(survfit(aged ~ 1), times = 900), c(surv, lower, upper))
untied <- Surv(aged[, 1], aged[, 2] - mgus$id / 1e4, aged[, 3])  # survdiff takes no entry, and this equals it without ties.
r$entry_logrank <- coxph(untied ~ sex, mgus, control = coxph.control(timefix = FALSE))$score

r$cox <- model(coxph(Surv(time, status) ~ celltype + karno + trt, veteran))
r$univariable <- rbind(ratios(coxph(Surv(time, status) ~ age, lung)), ratios(coxph(Surv(time, status) ~ meal.cal, lung)))
r$cox_strata <- model(coxph(Surv(time, status) ~ karno + trt + strata(celltype), veteran))
r$cox_entry <- model(coxph(aged ~ hgb + mspike + strata(sex), mgus))
spells <- tmerge(myeloid, myeloid, id, dead = event(futime, death), transplant = tdc(txtime))
r$cox_changing <- model(coxph(Surv(tstart, tstop, dead) ~ trt + transplant, spells))
r$subgroups <- do.call(rbind, lapply(split(myeloid, myeloid$flt3), function(one) ratios(coxph(Surv(futime, death) ~ trt, one))))
r$interaction <- anova(coxph(Surv(futime, death) ~ trt + strata(flt3), myeloid),
                       coxph(Surv(futime, death) ~ trt * strata(flt3), myeloid))[2, 4]
knots <- quantile(pbc$bili, c(.05, .35, .65, .95))
bent <- coxph(Surv(time, status == 2) ~ ns(bili, knots = knots[2:3], Boundary.knots = knots[c(1, 4)]), pbc)
ends <- predict(bent, data.frame(bili = c(median(pbc$bili), quantile(pbc$bili, c(.025, .975)))))
r$spline <- unname(c(exp(ends[2:3] - ends[1]), summary(bent)$logtest[3], anova(coxph(Surv(time, status == 2) ~ bili, pbc), bent)[2, 4]))
r$screen <- unname(t(sapply(c("bili", "chol", "copper", "platelet"), function(name) {
  x <- scale(pbc[[name]])
  c(ratios(coxph(Surv(time, status == 2) ~ x, pbc)), ratios(coxph(Surv(time, status == 2) ~ x + age + strata(sex), pbc))[1, ])
})))
scores <- residuals(coxph(Surv(time, status) ~ 1, veteran, ties = "breslow"))
cuts <- Filter(function(cut) abs(mean(veteran$karno <= cut) - .5) <= .4, sort(unique(veteran$karno)))
standardised <- sapply(cuts, function(cut) abs(cor(scores, veteran$karno <= cut)) * sqrt(nrow(veteran) - 1))
r$best_cut <- c(cuts[which.max(standardised)], max(standardised))

r$incidence <- with(summary(survfit(Surv(time, factor(cause)) ~ 1, mgus), times = c(120, 240)), cbind(c(pstate[, -1]), c(lower[, -1]), c(upper[, -1])))
r$entry_incidence <- summary(survfit(Surv(age * 12, age * 12 + time, factor(cause)) ~ 1, mgus, id = id), times = 900)$pstate[-1]
r$gray <- c(with(mgus, cuminc(time, cause, sex))$Tests[1, 1], with(pbc, cuminc(time, cause, stage, sex))$Tests[1, 1])
known <- na.omit(mgus[c("time", "cause", "age", "sex", "mspike")])
r$fine_gray <- with(summary(with(known, crr(time, cause, cbind(age, sex == "M", mspike), gtol = 1e-12))), unname(coef[, c(1, 3)]))
new <- data.frame(age = c(50, 80), sex = c("F", "M"))
r$absolute_risk <- predictRisk(CSC(Hist(time, cause) ~ age + sex, mgus), new, c(120, 240), cause = 1)
scored <- Score(list(pbc$bili / 30), Hist(time, cause) ~ 1, pbc, times = 1826, cause = 1, metrics = "auc", null.model = FALSE)
r$auc <- with(scored$AUC$score, c(AUC, lower, upper))
jsonlite::write_json(r, commandArgs(TRUE)[2], digits = I(10), auto_unbox = TRUE, pretty = TRUE)
