"""Settings of the manual's site. `make docs` builds it."""

project = html_title = "openadmix"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
exclude_patterns = ["site"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "code"

napoleon_use_ivar = True
autodoc_typehints = "none"
autodoc_member_order = "bysource"
# Methods by which the package's own modules use a public class.
autodoc_default_options = {
    "exclude-members": "as_dense, called, name_samples, noting, of, of_groups, omission, scaled, with_projected, "
    "set_fit_request, set_predict_request, set_score_request"
}
