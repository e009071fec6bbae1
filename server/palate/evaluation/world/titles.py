"""Distinct article titles whose words give away their topic."""

from collections.abc import Iterator
from itertools import count, product

import numpy as np

from palate.evaluation.world.shape import Shape

# Topic, then sub-topic, then subjects split on commas.
SUBJECTS = {
    "baking": {
        "bread": "sourdough bread, rye loaves, baguettes, focaccia, no-knead bread",
        "pastry": "croissants, puff pastry, choux buns, pie crust, fruit tarts",
        "cakes": "sponge cake, cheesecake, chocolate cake, buttercream icing, carrot cake",
        "biscuits": "shortbread, gingerbread, oat cookies, macarons, almond biscotti",
    },
    "cycling": {
        "road bikes": "road bike fit, cycling uphill, group bike rides, road bike tyres, "
        "cycling time trials",
        "mountain bikes": "mountain bike trails, bike suspension, downhill biking, "
        "gravel bikes, mountain bike jumps",
        "bike repair": "bike chains, bicycle brakes, bike punctures, bicycle gears, "
        "truing bike wheels",
        "bike travel": "cycling to work, cargo bikes, bicycle touring, folding bikes, bikepacking",
    },
    "astronomy": {
        "planets": "Saturn's rings, Jupiter's moons, the surface of Mars, the clouds of Venus, "
        "dwarf planets",
        "deep space": "black holes, spiral galaxies, the Orion Nebula, supernovae, neutron stars",
        "telescopes": "reflector telescopes, telescope eyepieces, telescope mounts, "
        "radio telescopes, space telescopes",
        "night sky": "meteor showers, lunar eclipses, winter constellations, bright comets, "
        "the Milky Way",
    },
    "gardening": {
        "vegetables": "growing tomatoes, vegetable beds, planting potatoes, sowing carrots, "
        "herb gardens",
        "flowers": "pruning roses, tulip bulbs, wildflower meadows, growing dahlias, "
        "flower borders",
        "soil": "garden compost, mulching, clay soil, garden weeds, plant fertiliser",
        "houseplants": "repotting houseplants, growing orchids, potted succulents, "
        "indoor ferns, plant cuttings",
    },
    "chess": {
        "openings": "chess openings, the Sicilian Defence, the Queen's Gambit, chess gambits, "
        "opening traps in chess",
        "tactics": "knight forks, chess puzzles, checkmate patterns, queen sacrifices, "
        "pins and skewers in chess",
        "endgames": "rook endgames, pawn endgames, bishop endgames, stalemate tricks, "
        "chess endgame studies",
        "tournaments": "blitz chess, chess ratings, chess clubs, chess clocks, chess tournaments",
    },
    "photography": {
        "cameras": "mirrorless cameras, prime lenses, camera autofocus, shutter speed, "
        "camera tripods",
        "portraits": "portrait lighting, wedding photography, studio flash, family photos, "
        "headshot photography",
        "outdoor photos": "landscape photography, street photography, long-exposure photos, "
        "macro photography, sunset photos",
        "darkroom": "film cameras, darkroom printing, photo editing, black-and-white photos, "
        "scanning negatives",
    },
    "finance": {
        "saving": "savings accounts, household budgets, emergency funds, compound interest, "
        "bank fees",
        "investing": "index funds, government bonds, dividend stocks, the stock market, "
        "investment risk",
        "borrowing": "fixed-rate mortgages, credit scores, student loans, credit card debt, "
        "refinancing a loan",
        "retirement": "workplace pensions, retirement income, annuities, inheritance tax, "
        "pension tax relief",
    },
    "programming": {
        "languages": "Python generators, Rust lifetimes, JavaScript promises, "
        "functional programming, type checkers",
        "databases": "SQL joins, database indexes, database transactions, schema migrations, "
        "SQL query plans",
        "testing": "unit tests, debugging code, code review, refactoring code, "
        "continuous integration",
        "systems": "Linux containers, memory allocators, compilers, multithreaded code, "
        "web servers",
    },
    "music": {
        "guitar": "guitar chords, fingerstyle guitar, blues guitar solos, bass guitar, "
        "guitar amplifiers",
        "piano": "piano scales, jazz piano, sight-reading music, piano sonatas, piano tuning",
        "singing": "choir singing, vocal harmony, songwriting, folk songs, opera singing",
        "recording": "mixing music, analogue synthesisers, drum machines, recording vocals, "
        "mastering an album",
    },
    "hiking": {
        "trails": "coastal hikes, alpine hiking trails, forest walks, desert hikes, ridge walks",
        "hiking gear": "hiking boots, trekking poles, hiking backpacks, waterproofs for hikers, "
        "ultralight hiking gear",
        "camping": "wild camping, backpacking tents, camp stoves, sleeping bags, winter camping",
        "navigation": "trail maps, hiking by compass, mountain weather, hiking in fog, "
        "river crossings on foot",
    },
    "history": {
        "antiquity": "the Roman Empire, ancient Egypt, ancient Athens, the Bronze Age, "
        "ancient Babylon",
        "middle ages": "medieval castles, Viking voyages, medieval guilds, the Byzantine Empire, "
        "medieval monasteries",
        "revolutions": "the French Revolution, the Industrial Revolution, the Renaissance, "
        "the Reformation, the Napoleonic Wars",
        "archaeology": "ancient shipwrecks, Stone Age tools, Maya ruins, Iron Age hill forts, "
        "ancient tombs",
    },
    "birds": {
        "songbirds": "robins, nesting wrens, birdsong at dawn, finches, spring warblers",
        "birds of prey": "barn owls, golden eagles, peregrine falcons, kestrels, ospreys",
        "water birds": "puffins, grey herons, wading birds, kingfishers, wild geese",
        "birdwatching": "bird feeders, bird migration, bird nest boxes, birdwatching hides, "
        "identifying birds",
    },
}

# No verb has the subject as its own, so singular and plural subjects both fit.
FRAMES = (
    "A beginner's guide to {}",
    "Five myths about {}",
    "What I wish I had known about {}",
    "A closer look at {}",
    "Your questions about {}, answered",
    "Making sense of {}",
    "The case for {}",
    "Ten things to know about {}",
    "What most people get wrong about {}",
    "Why I keep coming back to {}",
    "{} in ten minutes",
    "{}, explained",
    "{}: where to start",
    "{} in pictures",
    "Notes on {}",
    "In praise of {}",
    "The best books on {}",
    "A fresh take on {}",
    "How I changed my mind about {}",
    "The surprising story of {}",
    "{}: beyond the basics",
    "Three lessons from {}",
    "Getting to grips with {}",
    "A short course on {}",
    "{} without the jargon",
    "The details that matter in {}",
    "What a year taught me about {}",
    "An illustrated introduction to {}",
    "Rethinking {}",
    "The trouble with {}",
    "How to explain {} to a friend",
    "{}: a reading list",
)


def category_names(shape: Shape) -> tuple[list[str], list[str]]:
    """The names of the topics, and of the sub-topics numbered across topics."""
    if not shape.titled:
        subtopics = range(shape.topics * shape.subtopics)
        return [f"topic-{n}" for n in range(shape.topics)], [f"subtopic-{n}" for n in subtopics]
    topics = list(SUBJECTS)[: shape.topics]
    if len(topics) < shape.topics or shape.subtopics > min(map(len, SUBJECTS.values())):
        raise ValueError("titles cover at most 12 topics of 4 sub-topics; set titled=False")
    return topics, [name for topic in topics for name in list(SUBJECTS[topic])[: shape.subtopics]]


def write_titles(subtopics: list[int], shape: Shape, rng: np.random.Generator) -> list[str]:
    subjects = {name: words for topic in SUBJECTS.values() for name, words in topic.items()}
    supplies = [_titles(subjects[name].split(", "), rng) for name in category_names(shape)[1]]
    return [next(supplies[subtopic]) for subtopic in subtopics]


def _titles(subjects: list[str], rng: np.random.Generator) -> Iterator[str]:
    titles = [frame.format(subject) for frame, subject in product(FRAMES, subjects)]
    rng.shuffle(titles)
    for part in count(1):
        suffix = f" (part {part})" if part > 1 else ""
        for title in titles:
            yield title[0].upper() + title[1:] + suffix
