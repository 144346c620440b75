"""``python -m xr_regimes``: the main job on synthetic data, to see that an installation works."""

from xr_regimes import synthetic


def main() -> None:
    """Find four planted regimes of kinetic energy with each method, and print what was found."""
    ocean = synthetic.fields(n_days=730, k=4)
    energy = ocean.regimes.kinetic_energy()
    print("Kinetic energy of 730 synthetic days, with 4 planted regimes")
    for name in ("kmeans", "som", "infomap"):
        result = getattr(energy.regimes, name)()
        overlap = result.regimes.jaccard(ocean["truth"]).max("regime").min()
        print(
            f"{name:<8} days per regime {result['counts'].values.tolist()}, "
            f"mean silhouette {result.regimes.silhouette(energy).mean():.2f}, "
            f"least Jaccard index with the truth {overlap:.2f}"
        )


if __name__ == "__main__":
    main()
