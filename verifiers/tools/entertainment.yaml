keywords: [entertainment, movie, film, cinema, music, song, album, artist, playlist, tv, episode, joke, trivia, podcast, concert, novel, game]
fallback:
  result:
    title: = arg(["title", "name", "query"], "The Glass Orchard")
    year: = whole(1990, 2023)
    rating: &rating = real(6, 9, 1)
tools:
  search_movies:
    aliases: [search_movie, recommend_movies, get_movie_recommendations]
    let:
      titles: &titles = ["The Glass Orchard", "Last Ferry to Ashvale", "A Map of Small Hours", "The Ninth Lantern", "Salt and Static"]
    result:
      movies:
        $repeat: = [number(["limit", "count"], 3), 5] | min
        $item: {title: '= titles[index]', genre: '= arg(["genre"], "drama")', year: '= number(["year", "release_year"], whole(1995, 2023))', rating: *rating}
  get_movie_details:
    aliases: [get_movie_info, get_movie_rating]
    result:
      title: &movie = arg(["title", "movie_title", "movie", "movie_name"], "The Glass Orchard")
      year: = number(["year"], whole(1990, 2023))
      runtime_minutes: = whole(88, 160)
      rating: *rating
  get_movie_showtimes:
    aliases: [get_showtimes]
    result:
      movie: *movie
      cinema: = arg(["cinema", "theater"], "Lantern Picture House")
      times: {$repeat: 3, $item: '= (14 + index * 3) ~ ":" ~ pick(["00", "15", "30"])'}
  get_tv_show_info:
    aliases: [get_tv_show_details]
    let: {seasons: '= whole(1, 8)'}
    result: {title: '= arg(["title", "show", "show_name", "name"], "Salt and Static")', seasons: = seasons, episodes: '= seasons * whole(8, 13)', rating: *rating}
  play_music:
    aliases: [play_song]
    result:
      status: playing
      track: = arg(["song", "song_name", "track", "title", "query"], "Paper Satellites")
      duration_seconds: = whole(150, 320)
  create_playlist:
    result:
      status: created
      playlist_id: = code("PL")
      name: = arg(["name", "playlist_name", "title"], "New playlist")
      songs: = arg(["songs", "tracks"], [])
  search_books:
    aliases: [search_book, recommend_books]
    let: {titles: *titles}
    result:
      books:
        $repeat: = [number(["limit", "count"], 3), 5] | min
        $item: {title: '= arg(["title"], titles[0]) if index == 0 else titles[index]', pages: '= whole(180, 620)', rating: '= real(3.5, 4.8, 1)'}
  get_joke:
    aliases: [get_random_joke, tell_joke]
    result:
      joke: = pick(["My calendar is worried. Its days are numbered.", "I would tell a joke about a lift, but it might let you down.", "The baker quit. The work had gone stale."])
  get_trivia_question:
    let:
      pair: = pick([["Which planet has the shortest year?", "Mercury"], ["Which element has the symbol W?", "Tungsten"], ["How many hearts does an octopus have?", "Three"]])
    result: {question: '= pair[0]', answer: '= pair[1]'}
