"""The system-ranking track (JuStRank: Gera et al., arXiv 2412.09569)."""
