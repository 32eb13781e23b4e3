// In place of the theme's 1.5 MB of icons as a script. Its style sheet has the same ones as a font.
