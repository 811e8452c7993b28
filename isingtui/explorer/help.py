"""What `?` says: each view's equations and what to look for, and the keys."""

from textual.content import Content

from isingtui.explorer import actions

PAGES = {
    "Solve": """\
[b]The model[/b]   p(x) ∝ exp(Σ w_ij x_i x_j + Σ θ_i x_i), with x_i = ±1
[b]Wanted[/b]      log Z, the means m_i = ⟨x_i⟩, and χ_ij = ⟨x_i x_j⟩ − m_i m_j
[b]MF[/b]          m_i ← tanh(θ_i + Σ_j w_ij m_j), and χ by linear response
[b]BP[/b]          a_ij ← atanh(tanh w_ij · tanh(θ_i + Σ_k a_ki)), k other than j
[b]Smoothing[/b]   new = η·old + (1 − η)·proposal

[b]What to look for[/b]
Hold → on β. MF's means leave the diagonal first: they are too near ±1. BP is exact on a tree, and \
fails as loops and couplings grow. Set η to 0 at a large β to see the iteration oscillate. Tick TAP, \
BP-LR, EC and TRW for better answers. Space on a row of the results gives its notes in full.""",
    "Sweep": """\
[b]At each point[/b]  many random models, each compared with the reference
[b]RMS m[/b]          √(mean over spins of (m_i − reference)²)
[b]RMS χ[/b]          the same over all pairs i < j
[b]Bars[/b]           mean ± sd, or quartiles: the axis says which

[b]What to look for[/b]
BP beats MF by far when couplings are weak or sparse. Runs that did not converge are counted in, and \
their share is plotted. Move to a row of the table and press w to see its worst instance. A sweep that \
outlasts a few seconds is saved as it goes: r lists saved runs, to reopen or resume.""",
    "Count": """\
[b]Wanted[/b]          Z = Σ_x exp S(x), to a relative error ε
[b]naive[/b]           2^n × the mean of exp S over uniform spins
[b]telescoping[/b]     2^n × Π Z(t + δ)/Z(t), in equal steps from t = 0 to 1
[b]self-reduction[/b]  exp S(x) / Π p(x_i | the spins before it)
[b]annealed[/b]        telescoping with populations, and steps that adapt

[b]What to look for[/b]
Choose the chain, with β = 1, and raise n. One naive sample has relative variance \
(1 + tanh² β)^(n−1) − 1, so naive counting soon gives up, while annealing needs only polynomially many \
samples. The line under the table is proven: MF ≤ log Z ≤ TRW.""",
    "Mixing": """\
[b]Glauber[/b]      pick a spin; set it to +1 with probability 1/(1 + e^(−2h))
[b]Influence[/b]    R_ij: the most that flipping j can change that for spin i
[b]Dobrushin[/b]    if ‖R‖ < 1, the spectral gap is at least (1 − ‖R‖)/n
[b]Curie-Weiss[/b]  P(M) ∝ exp(n f_n(m)), f_n = βm²/2 + log C(n, n(1+m)/2) / n

[b]What to look for[/b]
Choose curie-weiss, and move β through 1. ‖R‖ passes 1, f_n and P(M) split in two, the gap turns from \
polynomial to exponentially small in n, and the live chain sticks on one side.""",
}


def page(view: str) -> Content:
    lines = (
        Content.assemble("\n", (action.written.ljust(8), "bold $text-primary"), action.help)
        for action in actions.in_view(view)
    )
    return Content.from_markup(PAGES[view] + "\n\n[b]Keys[/b]") + Content("").join(lines)
