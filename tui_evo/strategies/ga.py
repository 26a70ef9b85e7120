"""The genetic algorithm, and its two baselines: random search and hill climbing."""

from tui_evo.arrays import RandomKey
from tui_evo.strategies.base import EvaluatedPopulation, Offspring, Strategy
from tui_evo.strategies.options import CROSSOVER, ELITES, MUTATION, MUTATION_SIZE, TOURNAMENT


class RandomSearch(Strategy[None]):
    """Samples every generation independently, without selection."""

    summary = "new random genomes, no selection"
    explanation = (
        "It doesn't: every generation is drawn afresh, like the first, and the luckiest genome is "
        "the champion. This is the yardstick for what selection adds."
    )
    supports_body_evolution = True
    stagnation_hint = "try a strategy that selects"

    def ask(self, state: None, population: EvaluatedPopulation, key: RandomKey) -> Offspring:
        return self.create_first_generation(None, key)


class HillClimbing(Strategy[None]):
    """A (1 + λ) search: keeps the best genome, and fills the population with mutants of it."""

    summary = "mutants of the one best genome"
    explanation = (
        "Only the best genome has children. It survives unchanged, and all the others are mutants "
        "of it: each gene, with the chance set by Mutation, gains a little Gaussian noise."
    )
    stagnation_hint = "try another seed, or the strategy ga"
    supports_body_evolution = True
    SETTINGS = (MUTATION, MUTATION_SIZE)

    def ask(self, state: None, population: EvaluatedPopulation, key: RandomKey) -> Offspring:
        return self.create_offspring(population.genomes, population.ranking[:1], key, elite_count=1)


class GeneticAlgorithm(Strategy[None]):
    """Elitism, tournament selection, uniform crossover and Gaussian mutation."""

    summary = "selection, crossover and mutation"
    explanation = (
        "Every genome gets one trial. The 2 best (Elites) pass into the next generation "
        "unchanged. Each other child has two parents, each the best of 3 genomes (Tournament) "
        "drawn at random. It takes every gene from one or the other, and then each gene, with the "
        "chance set by Mutation, gains a little Gaussian noise. Nothing else teaches the network."
    )
    stagnation_hint = "try another seed, or the strategy es"
    supports_body_evolution = True
    SETTINGS = (MUTATION, MUTATION_SIZE, ELITES, TOURNAMENT, CROSSOVER)

    def ask(self, state: None, population: EvaluatedPopulation, key: RandomKey) -> Offspring:
        return self.create_offspring(
            population.genomes,
            population.selection_ranking,
            key,
            elite_count=self.settings[ELITES.name],
            tournament_size=self.settings[TOURNAMENT.name],
            crossover=self.settings[CROSSOVER.name],
        )
