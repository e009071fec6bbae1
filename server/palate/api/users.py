"""What the server holds about one user, as GetUser tells it."""

from palate.bundle.inference import AGE, GENDER, open_guesses
from palate.feed.ranking import Ranking
from palate.state.profiles import decode_declared
from palate.state.tastes import user_vector
from palate.storage.store import Profile
from palate.v1 import admin_pb2


def described(stored: Profile, ranking: Ranking) -> admin_pb2.GetUserResponse:
    profile, bundle = ranking.current(stored), ranking.bundle
    declared = decode_declared(profile.declared) if profile.declared else None
    vector = user_vector(profile, bundle, ranking.tables)
    response = admin_pb2.GetUserResponse(
        bundle=bundle.name, vector=None if vector is None else vector.tolist()
    )
    if declared:
        own = [(AGE, str(declared.age or "")), (GENDER, declared.gender)]
        for name, value in (*own, *sorted(declared.attributes.items())):
            if value:
                origin = admin_pb2.TRAIT_ORIGIN_DECLARED
                response.traits.add(name=name, value=value, origin=origin, probability=1)
    for guess in open_guesses(declared, profile.inferred):
        response.traits.add(
            name=guess.trait,
            value=guess.value,
            origin=admin_pb2.TRAIT_ORIGIN_INFERRED,
            probability=guess.probability,
        )
    return response
